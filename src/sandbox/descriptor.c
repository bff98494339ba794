#include "sandbox/descriptor.h"

#include "base/file.h"

#include <fcntl.h>
#include <sys/mman.h>

#ifndef MFD_EXEC
#define MFD_EXEC 0x10U
#endif

bool sealed_file(const char *name, struct str bytes, int *fd, struct error *err)
{
    /* Since Linux 6.3 a host can require MFD_EXEC of a file like the init; before, it is refused.
     */
    AUTO_CLOSE int file = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING | MFD_EXEC);
    if (file < 0)
        file = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (file < 0)
        return error_errno(err, "cannot create a file in memory");
    if (!fd_write_all(file, bytes, err))
        return error_wrap(err, "a file in memory");
    if (fcntl(file, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL) < 0 ||
        lseek(file, 0, SEEK_SET) < 0)
        return error_errno(err, "cannot seal a file in memory");
    *fd = TAKE_FD(file);
    return true;
}

int pass_on(int fd)
{
    fcntl(fd, F_SETFD, 0);
    return fd;
}
