/* Settings of glibc, linked into the static build. */
#include <malloc.h>
#include <nss.h>

/* Once glibc has freed one large buffer, it serves all up to that size from the heap, where a small
   allocation behind them keeps them from the system. With a fixed threshold each goes back at once. */
__attribute__((constructor)) static void return_large_buffers(void) {
  mallopt(M_MMAP_THRESHOLD, 256 << 10);
  mallopt(M_TRIM_THRESHOLD, 1 << 20);
}

/* A static glibc would still load the machine's name service modules, and the machine's own glibc
   with them, which may be of another version. This keeps it to the two services that it has built in. */
__attribute__((constructor)) static void use_built_in_services(void) {
  __nss_configure_lookup("hosts", "files dns");
  __nss_configure_lookup("passwd", "files");
}
