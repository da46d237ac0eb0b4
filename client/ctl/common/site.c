/* Turns an address in a program into a function and a line. */
#include "client/ctl/common/site.h"

#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <poll.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "proto/base/base.h"

#define TIMEOUT_MS 3000
#define GID_NOBODY 65534

static bool become(uint32_t uid)
{
    const struct passwd *user = getpwuid(uid);
    return (user ? initgroups(user->pw_name, user->pw_gid) : setgroups(0, NULL)) == 0 &&
           setgid(user ? user->pw_gid : GID_NOBODY) == 0 && setuid(uid) == 0;
}

/* The environment is dropped, since it is this user's and could name a server of debugging information. */
_Noreturn static void run_addr2line(const Pb__Site *site, uint32_t owner, int output)
{
    char address[24];
    const int null = open("/dev/null", O_RDWR);

    snprintf(address, sizeof(address), "%#" PRIx64, site->address);
    if (setsid() >= 0 && dup2(null, STDIN_FILENO) >= 0 && dup2(output, STDOUT_FILENO) >= 0 &&
        dup2(null, STDERR_FILENO) >= 0 && (geteuid() == owner || become(owner)))
        execvpe("addr2line",
                (char *[]){"addr2line", "--functions", "--demangle", "--exe", site->file, address, NULL},
                (char *[]){NULL});
    _exit(EXIT_FAILURE);
}

/* addr2line prints question marks for what it does not know. */
static void read_line(FILE *input, char *text, size_t size)
{
    if (!fgets(text, (int)size, input) || *text == '?' || *text == ':' || strstr(text, ":?"))
        *text = '\0';
    text[strcspn(text, "\n")] = '\0';
    *strchrnul(strstr(text, " (discriminator") ?: text + strlen(text), ' ') = '\0';
    for (; *text; text++)
        *text = (char)(*text < ' ' || *text > '~' ? '?' : *text);
}

struct site_name site_resolve(const Pb__Site *site, uint32_t owner)
{
    struct site_name name = {"", ""};
    int ends[2];
    if ((geteuid() != 0 && geteuid() != owner) || pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return name;

    const pid_t child = fork();
    if (child == 0)
        run_addr2line(site, owner, ends[1]);
    close(ends[1]);

    /* The child's user can stop it or trace it, so nothing here waits for it without a limit. */
    poll(&(struct pollfd){.fd = ends[0]}, 1, TIMEOUT_MS);
    if (child > 0) {
        kill(child, SIGKILL);
        waitpid(child, NULL, WNOHANG);
    }

    FILE *input = fdopen(ends[0], "r");
    if (input) {
        read_line(input, name.function, sizeof(name.function));
        read_line(input, name.line, sizeof(name.line));
        fclose(input);
    } else {
        close(ends[0]);
    }
    return name;
}
