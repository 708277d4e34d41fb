"""Checks a folder's files for changes as fast as the system answers. It is no public primitive."""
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


cdef enum:
    LONGEST_ENDING = 14  # characters, with the dot


cdef inline uint64_t mixed(uint64_t state, uint64_t value) noexcept nogil:
    """Hash one more value into the state, by Knuth's multiplier."""
    state = (state ^ value) * 0x9e3779b97f4a7c15ULL
    return state ^ (state >> 29)


cdef inline char lower_case(char letter) noexcept nogil:
    if c'A' <= letter <= c'Z':
        return letter - c'A' + c'a'
    return letter


cdef bint has_ending(const char* name, const char* endings) noexcept nogil:
    """Tell whether a name has one of the endings, in any letter case, and is not hidden."""
    cdef const char* ending = strrchr(name, c'.')
    if ending == NULL or name[0] == c'.':
        return False
    cdef size_t length = strlen(ending)
    if not 1 < length <= LONGEST_ENDING:
        return False

    cdef char[LONGEST_ENDING + 2] between_dots
    cdef size_t i
    for i in range(length):
        between_dots[i] = lower_case(ending[i])
    between_dots[length] = c'.'
    between_dots[length + 1] = 0
    return strstr(endings, between_dots) != NULL


cdef uint64_t file_signature(DIR* folder, const char* name) noexcept nogil:
    """Hash a file's name and, if the system gives them, its identity, size and times."""
    cdef uint64_t state = 1
    cdef struct_stat status
    cdef size_t i
    for i in range(strlen(name)):
        state = mixed(state, <unsigned char>name[i])
    if fstatat(dirfd(folder), name, &status, 0) == 0:
        state = mixed(state, status.st_ino)
        state = mixed(state, status.st_size)
        state = mixed(state, status.st_mtim.tv_sec)
        state = mixed(state, status.st_mtim.tv_nsec)
        state = mixed(state, status.st_ctim.tv_sec)
        state = mixed(state, status.st_ctim.tv_nsec)
    return mixed(state, 0)


cdef uint64_t folder_signature(const char* path, const char* endings) noexcept nogil:
    cdef DIR* folder = opendir(path)
    if folder == NULL:
        return 0
    cdef uint64_t total = 0  # a sum, since entries come in any order
    cdef dirent* entry = readdir(folder)
    while entry != NULL:
        if has_ending(entry.d_name, endings):
            total += file_signature(folder, entry.d_name)
        entry = readdir(folder)
    closedir(folder)
    return total | 1  # never 0


def signature(bytes path, bytes endings):
    """Return a number that changes with the name, size, times or identity of a file with one of the endings.

    `endings` is like ``.jpg.png.``. The result is 0 if the folder cannot be read.
    """
    cdef const char* path_text = path
    cdef const char* endings_text = endings
    cdef uint64_t result
    with nogil:
        result = folder_signature(path_text, endings_text)
    return <long long>result
