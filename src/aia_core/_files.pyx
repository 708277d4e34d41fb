"""Checks a folder's files for changes as fast as the system answers. Not a public primitive."""
from libc.stdint cimport uint64_t
from libc.string cimport strlen, strrchr, strstr
from posix.stat cimport struct_stat

cdef extern from "<dirent.h>" nogil:
    ctypedef struct DIR
    struct dirent:
        char d_name[1]
    DIR* opendir(const char* path)
    dirent* readdir(DIR* folder)
    int closedir(DIR* folder)
    int dirfd(DIR* folder)

cdef extern from "<sys/stat.h>" nogil:
    """
    #ifdef __APPLE__
    #define st_mtim st_mtimespec
    #define st_ctim st_ctimespec
    #endif
    """
    int fstatat(int folder, const char* name, struct_stat* status, int flags)


cdef inline uint64_t mixed(uint64_t state, uint64_t value) noexcept nogil:
    state = (state ^ value) * 0x9e3779b97f4a7c15ULL
    return state ^ state >> 29


cdef bint has_ending(const char* name, const char* endings) noexcept nogil:
    cdef const char* ending = strrchr(name, c'.')
    cdef char[16] wanted
    cdef size_t i, length = strlen(ending) if ending != NULL else 0
    if not 1 < length < 15 or name[0] == c'.':
        return False
    for i in range(length):
        wanted[i] = ending[i] | 0x20 if c'A' <= ending[i] <= c'Z' else ending[i]
    wanted[length], wanted[length + 1] = c'.', 0
    return strstr(endings, wanted) != NULL


def signature(bytes path, bytes endings):
    """A number that changes with the name, size, times or identity of a file with one of the endings.

    `endings` is like ``.jpg.png.``. The result is 0 if the folder cannot be read.
    """
    cdef const char* where = path
    cdef const char* wanted = endings
    cdef uint64_t total = 0, state
    cdef DIR* folder
    cdef dirent* entry
    cdef struct_stat status
    cdef size_t i
    with nogil:
        folder = opendir(where)
        entry = readdir(folder) if folder != NULL else NULL
        while entry != NULL:
            if has_ending(entry.d_name, wanted):
                state = 1
                for i in range(strlen(entry.d_name)):
                    state = mixed(state, (<const unsigned char*>entry.d_name)[i])
                if fstatat(dirfd(folder), entry.d_name, &status, 0) == 0:
                    state = mixed(mixed(state, status.st_ino), status.st_size)
                    state = mixed(mixed(state, status.st_mtim.tv_sec), status.st_mtim.tv_nsec)
                    state = mixed(mixed(state, status.st_ctim.tv_sec), status.st_ctim.tv_nsec)
                total += mixed(state, 0)  # a sum, since entries come in any order
            entry = readdir(folder)
        if folder != NULL:
            closedir(folder)
            total |= 1
    return <long long>total
