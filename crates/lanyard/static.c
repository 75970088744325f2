/* Linked into the static build. A static glibc would still load the machine's name service modules,
   and the machine's own glibc with them, which may be of another version. This keeps it to the two
   services that it has built in. */
#include <nss.h>

__attribute__((constructor)) static void use_built_in_services(void) {
  __nss_configure_lookup("hosts", "files dns");
  __nss_configure_lookup("passwd", "files");
}
