/* LD_PRELOAD stand-in for the amdgpu kernel driver, inside this process only. Everything above it (thunk, ROCr, comgr,
   HIP, libomptarget) is the real packaged binary. "Device" memory is ordinary memory. Kernels are retired, not run.
   NOGPU_TOPOLOGY names a folder made by rig.py. NOGPU_TRACE=1 prints each ioctl and launch. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <libdrm/amdgpu.h>
#include <linux/kfd_ioctl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define NEXT(f) ((__typeof__(&f))dlsym(RTLD_NEXT, #f))
#define TRACE(...) (getenv("NOGPU_TRACE") ? fprintf(stderr, "nogpu: " __VA_ARGS__) : 0)
#define SYSFS "/sys/devices/virtual/kfd/kfd/topology"
enum { CUS = 8, FIRST_GPU_ID = 1000 }; /* as in rig.py */

static char ours[4096]; /* by file descriptor */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct { uint64_t start, size; } vram[1 << 16];
static struct queue { char *ring; uint64_t slots, *read; } queues[256];
static unsigned allocations, queue_count, events;

static const char *moved(const char *path, char *buffer) {
  if (!path || strncmp(path, SYSFS, strlen(SYSFS))) return path;
  snprintf(buffer, 4096, "%s%s", getenv("NOGPU_TOPOLOGY"), path + strlen(SYSFS));
  return buffer;
}
FILE *fopen(const char *p, const char *m) { char b[4096]; return NEXT(fopen)(moved(p, b), m); }
FILE *fopen64(const char *p, const char *m) { char b[4096]; return NEXT(fopen64)(moved(p, b), m); }
DIR *opendir(const char *p) { char b[4096]; return NEXT(opendir)(moved(p, b)); }

int open(const char *path, int flags, ...) {
  va_list v; va_start(v, flags); int mode = va_arg(v, int); va_end(v);
  char b[4096];
  if (strcmp(path, "/dev/kfd") && strncmp(path, "/dev/dri/renderD", 16)) return NEXT(open)(moved(path, b), flags, mode);
  int fd = memfd_create("nogpu", MFD_CLOEXEC);
  ours[fd] = 1;
  return fd;
}
int open64(const char *, int, ...) __attribute__((alias("open")));
static int is_ours(int fd) { return fd >= 0 && fd < 4096 && ours[fd]; }
int close(int fd) { if (is_ours(fd)) ours[fd] = 0; return NEXT(close)(fd); }

/* libdrm is only asked for a handle, a name and a clock. */
int amdgpu_device_initialize(int fd, uint32_t *a, uint32_t *b, amdgpu_device_handle *handle) { *handle = (void *)(long)fd; return 0; }
int amdgpu_device_get_fd(amdgpu_device_handle handle) { int fd = dup((long)handle); ours[fd] = 1; return fd; }
int amdgpu_device_deinitialize(amdgpu_device_handle handle) { return 0; }
int amdgpu_query_gpu_info(amdgpu_device_handle handle, struct amdgpu_gpu_info *i) { *i = (struct amdgpu_gpu_info){.gpu_counter_freq = 100000}; return 0; }
int drmOpenRender(int minor) { return -1; }

static void *plain(void *at, size_t size, int fixed) {
  return NEXT(mmap)(at, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | fixed, -1, 0);
}
void *mmap(void *at, size_t size, int prot, int flags, int fd, off_t offset) {
  if (!(flags & MAP_ANONYMOUS) && is_ours(fd)) return plain(at, size, flags & MAP_FIXED);
  return NEXT(mmap)(at, size, prot, flags, fd, offset);
}
void *mmap64(void *at, size_t size, int prot, int flags, int fd, off64_t o) { return mmap(at, size, prot, flags, fd, o); }
long mbind(void *a, unsigned long n, int m, const unsigned long *k, unsigned long x, unsigned f) { return 0; }

static int in_vram(uint64_t address) {
  for (unsigned i = 1; i <= allocations; i++) if (address - vram[i].start < vram[i].size) return 1;
  return 0;
}

/* ROCr's own copy and fill kernels live in system memory; a program's kernels live in "device" memory. */
static void dispatch(uint64_t *packet) {
  uint64_t *a = (uint64_t *)packet[5];
  uint32_t grid = ((uint32_t *)packet)[3];
  if (in_vram(packet[4])) { TRACE("launch\n"); return; }
  if (grid == 64 * CUS) for (uint32_t *p = (uint32_t *)a[0]; p < (uint32_t *)a[2]; p++) *p = (uint32_t)a[3];
  else if (grid == 256 * CUS) memmove((void *)a[1], (void *)a[0], a[(a[0] ^ a[1]) & 3 ? 4 : 8] - a[0]);
}
static int64_t *value(uint64_t signal) { return (int64_t *)(signal + 8); }

static int retire(struct queue *q) {
  uint64_t *packet = (uint64_t *)(q->ring + *q->read % q->slots * 64);
  int type = __atomic_load_n((uint16_t *)packet, __ATOMIC_ACQUIRE) & 0xff;
  if (type == 1) return 0; /* invalid: not written yet */
  if (type == 2) dispatch(packet);
  if (type == 3) for (int i = 1; i <= 5; i++) if (packet[i] && *(volatile int64_t *)value(packet[i])) return 0;
  uint64_t done = packet[7];
  __atomic_store_n((uint16_t *)packet, 1, __ATOMIC_RELEASE);
  __atomic_add_fetch(q->read, 1, __ATOMIC_RELEASE);
  if (done) __atomic_sub_fetch(value(done), 1, __ATOMIC_RELEASE);
  return 1;
}
static void *command_processor(void *unused) {
  for (;; usleep(200)) {
    pthread_mutex_lock(&lock);
    for (unsigned i = 0; i < queue_count; i++) while (queues[i].ring && retire(&queues[i])) {}
    pthread_mutex_unlock(&lock);
  }
}

static int kfd(unsigned number, void *p) {
#define IS(name, type) case _IOC_NR(AMDKFD_IOC_##name): { struct kfd_ioctl_##type##_args *a = p;
  switch (number) {
  IS(GET_VERSION, get_version) a->major_version = 1; a->minor_version = 11; return 0; }
  IS(GET_PROCESS_APERTURES_NEW, get_process_apertures_new)
    struct kfd_process_device_apertures *out = (void *)a->kfd_process_device_apertures_ptr;
    a->num_of_nodes--; /* the caller counted the CPU */
    for (unsigned i = 0; i < a->num_of_nodes; i++)
      out[i] = (struct kfd_process_device_apertures){1ull << 48, (1ull << 48) + 0xffffffff, 2ull << 48,
                                                     (2ull << 48) + 0xffffffff, 1 << 24, (1ull << 47) - 1, FIRST_GPU_ID + i};
    return 0; }
  IS(ALLOC_MEMORY_OF_GPU, alloc_memory_of_gpu)
    a->handle = ++allocations;
    if (!(a->flags & KFD_IOC_ALLOC_MEM_FLAGS_USERPTR)) a->mmap_offset = 0;
    if (a->flags & KFD_IOC_ALLOC_MEM_FLAGS_VRAM && a->va_addr) {
      plain((void *)a->va_addr, a->size, MAP_FIXED);
      vram[a->handle].start = a->va_addr, vram[a->handle].size = a->size;
    }
    return 0; }
  IS(FREE_MEMORY_OF_GPU, free_memory_of_gpu) vram[a->handle].size = 0; return 0; }
  IS(MAP_MEMORY_TO_GPU, map_memory_to_gpu) a->n_success = a->n_devices; return 0; }
  IS(UNMAP_MEMORY_FROM_GPU, unmap_memory_from_gpu) a->n_success = a->n_devices; return 0; }
  IS(CREATE_EVENT, create_event) a->event_id = a->event_slot_index = a->event_trigger_data = ++events % 4096; return 0; }
  IS(SET_XNACK_MODE, set_xnack_mode) if (a->xnack_enabled < 0) a->xnack_enabled = 0; return 0; }
  IS(GET_CLOCK_COUNTERS, get_clock_counters)
    struct timespec t; clock_gettime(CLOCK_MONOTONIC, &t);
    a->gpu_clock_counter = a->cpu_clock_counter = a->system_clock_counter = t.tv_sec * 1000000000ull + t.tv_nsec;
    a->system_clock_freq = 1000000000; return 0; }
  IS(CREATE_QUEUE, create_queue)
    if (a->queue_type != KFD_IOC_QUEUE_TYPE_COMPUTE_AQL) return errno = EINVAL, -1;
    pthread_t thread;
    if (!queue_count) pthread_create(&thread, 0, command_processor, 0);
    a->queue_id = queue_count++, a->doorbell_offset = a->queue_id * 8;
    queues[a->queue_id] = (struct queue){(char *)a->ring_base_address, a->ring_size / 64, (uint64_t *)a->read_pointer_address};
    return 0; }
  IS(DESTROY_QUEUE, destroy_queue) queues[a->queue_id].ring = 0; return 0; }
  case 0x23: *(uint64_t *)p = 8ull << 30; return 0; /* AVAILABLE_MEMORY, newer than Debian 12's header */
  }
  return 0; /* ACQUIRE_VM, SET_MEMORY_POLICY, SET_TRAP_HANDLER, SET_EVENT, UPDATE_QUEUE, SET_CU_MASK ... */
}
int ioctl(int fd, unsigned long request, ...) {
  va_list v; va_start(v, request); void *p = va_arg(v, void *); va_end(v);
  if (!is_ours(fd)) return NEXT(ioctl)(fd, request, p);
  if (_IOC_TYPE(request) != 'K') return errno = EINVAL, -1;
  if (_IOC_NR(request) == _IOC_NR(AMDKFD_IOC_WAIT_EVENTS)) { /* callers look at the signal again, so a nap will do */
    usleep(500);
    ((struct kfd_ioctl_wait_events_args *)p)->wait_result = KFD_IOC_WAIT_RESULT_TIMEOUT;
    return 0;
  }
  TRACE("ioctl %#lx\n", _IOC_NR(request));
  pthread_mutex_lock(&lock);
  int result = kfd(_IOC_NR(request), p);
  pthread_mutex_unlock(&lock);
  return result;
}
