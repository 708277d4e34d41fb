"""The compiled steps of aia's own pipeline. They are no part of the public interface."""

from typing import TYPE_CHECKING

from aia_core._dispatch import kernel_module

if TYPE_CHECKING:  # the stubs stand for the modules of every CPU level
    from aia_core._kernels import confidence, describing, ridge, turning
else:
    confidence = kernel_module("confidence")
    describing = kernel_module("describing")
    ridge = kernel_module("ridge")
    turning = kernel_module("turning")

__all__ = ["confidence", "describing", "ridge", "turning"]
