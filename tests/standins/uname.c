/* Preloaded, it makes a lab host call itself arm64, as every DGX Spark and Station does. */
#define _GNU_SOURCE
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

int uname(struct utsname *names) {
  int result = syscall(SYS_uname, names);
  if (result == 0) strcpy(names->machine, "aarch64");
  return result;
}
