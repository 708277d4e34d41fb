"""The compiled steps of aia's own pipeline. They are no part of the public interface."""

from aia_core._dispatch import kernel_module

confidence, describing, ridge = map(kernel_module, ("confidence", "describing", "ridge"))
