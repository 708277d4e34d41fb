# What the scripts for wheels share. They source it, and then stand in the project's root.
# A target is a platform as conda-forge names it, and a version of Python: linux-64-3.15, win-64-3.14, linux-64-3.14t.
cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD
# A target's packages come without bytecode. If none were kept, each start of its Python would compile them again.
unset PYTHONDONTWRITEBYTECODE
export OPENBLAS_NUM_THREADS=1

choose_target() {  # TARGET
    platform=${1%-*}
    version=${1##*-}
    abi=cp${version/./}
    # It lies outside the project, since Wine's folder has a link to /, which tools would follow.
    home=${AIA_TARGETS:-$HOME/.cache/aia-targets}/$1
    python=$home/python
    site=$home/prefix/lib/python$version/site-packages
    case $platform in
        linux-64) system=linux cpu=x86_64 libraries=x86_64-manylinux_2_34 tag=linux_x86_64 ;;
        linux-aarch64) system=linux cpu=aarch64 libraries=aarch64-manylinux_2_34 tag=linux_aarch64 ;;
        win-64) system=windows cpu=x86_64 libraries=windows tag=win_amd64 site=$home/prefix/Lib/site-packages ;;
        osx-arm64) system=darwin cpu=aarch64 libraries=aarch64-apple-darwin ;;  # only for .ci/macos
        *) echo "$1 is no target; one is linux-64-3.15" >&2 && exit 2 ;;
    esac
}

# Installs the target's Python with no package but pip, and writes the script $python that runs it on this machine.
make_python() {  # MICROMAMBA_OPTIONS...
    local package=python
    [[ $version != *t ]] || package=python-freethreading
    rm -rf "$home"
    CONDA_OVERRIDE_GLIBC=2.34 CONDA_OVERRIDE_OSX=14.0 micromamba create --yes --quiet --no-pyc --always-copy \
        --platform "$platform" -p "$home/prefix" -c conda-forge "$package=${version%t}" "$@" >/dev/null
    case $platform in
        linux-64) write_script "$python" "exec '$home/prefix/bin/python' \"\$@\"" ;;
        linux-aarch64) write_script "$python" "exec qemu-aarch64 -L /usr/aarch64-linux-gnu '$home/prefix/bin/python' \"\$@\"" ;;
        win-64) set_up_wine ;;
    esac
    # Cython reads this machine's NumPy, so the target's headers must be of the same version.
    add_packages "$home/numpy" "numpy==$(python -c 'import numpy; print(numpy.__version__)')"
}

write_cross_file() {  # C_COMPILER PYTHON
    cat >"$home/cross.ini" <<END
[binaries]
c = '$1'
python = '$2'
[properties]
needs_exe_wrapper = true
[host_machine]
system = '$system'
cpu_family = '$cpu'
cpu = '$cpu'
endian = 'little'
END
}

write_script() {  # FILE LINE...
    printf '%s\n' '#!/usr/bin/env bash' 'set -o pipefail' "${@:2}" >"$1"
    chmod +x "$1"
}

# Most lines make up for something that Wine 8 lacks. NumPy needs Microsoft's own ucrtbase, and LibRaw its vcomp140.
# Without winedevice.exe, a look at a file's status takes a sixth of the time.
set_up_wine() {
    write_script "$home/wine" \
        "export WINEPREFIX='$home/wine-prefix' WINEDEBUG=-all HF_HUB_DISABLE_SYMLINKS=1" \
        "export WINEDLLOVERRIDES='mscoree,mshtml,winedbg.exe,winedevice.exe=;ucrtbase,vcomp140=n,b'" \
        'exec "$@"'
    write_script "$python" "exec '$home/wine' wine '$home/prefix/python.exe' \"\$@\""
    ln -s include "$home/prefix/Include"  # as sysconfig spells it
    rm "$home/prefix/DLLs/_wmi.pyd"  # it calls VariantToString
    echo 'import _winapi; del _winapi.CopyFile2' >"$site/wine.pth"
    mkdir "$home/wine-prefix"
    start_wine
    "$home/wine" wine winecfg -v win10 </dev/null >/dev/null 2>&1
    (cd "$home" && "${windows_cc[@]}" -shared "$root/.ci/bcryptprimitives.c" -ladvapi32 -o bcryptprimitives.dll)
    mv "$home/bcryptprimitives.dll" "$home/wine-prefix/drive_c/windows/system32"
}

# Wine's services outlive the program that starts them, so they must hold none of its pipes.
start_wine() {
    trap "'$home/wine' wineserver --kill || true" EXIT
    "$home/wine" wineserver --persistent </dev/null >/dev/null 2>&1
    "$home/wine" wineboot </dev/null >/dev/null 2>&1
}

# Zig's Clang, since GCC misaligns AVX vectors on the stack under Windows.
windows_cc=(python -m ziglang cc -target x86_64-windows-gnu)

# This machine's Python fetches the packages, which is much quicker than an emulated one.
add_packages() {  # FOLDER REQUIREMENT...
    uv pip install --quiet --python "$(installer_python)" --python-platform "$libraries" --python-version "${version%t}" \
        --only-binary :all: --link-mode copy --target "$@"
}

installer_python() {  # uv takes from it whether the packages must be free-threaded
    if [ "$platform" = linux-64 ]; then echo "$home/prefix/bin/python"; else command -v python; fi
}

# Builds the target's wheel, installs it in a Python that has nothing else, and runs the demo from it.
build_and_install() {  # TARGET DEMO_OPTIONS...
    echo "== $1, at $(date +%T)"
    .ci/wheels "$1"
    choose_target "$1"
    [ "$system" != windows ] || start_wine
    wheel=$(echo "$root"/dist/aia_core-"$(git show HEAD:src/aia/VERSION)"-*-"$abi"-*"${tag#linux}".whl)
    add_packages "$site" "$wheel"
    # The target's own pip must accept the wheel too, and make the command.
    "$python" -m pip install --quiet --no-index --no-compile --no-warn-script-location --root-user-action ignore \
        --force-reinstall --no-deps "$wheel" </dev/null 2>&1 | cat
    (cd "$home" && AIA_CACHE=cache "$python" -m aia demo "${@:2}" </dev/null 2>&1 | tail -n 2)
}

# Under Wine, Python starts only if its output goes to a pipe.
run_tests() {  # PYTEST_ARGUMENTS...
    "$python" -m pytest -q -p no:cacheprovider -rfE --tb=short "$@" </dev/null 2>&1 | tail -n 100
}
