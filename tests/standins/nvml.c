/* A stand-in for libnvidia-ml.so.1. It answers from nvml.conf in its own folder, one call a line:
   KEY CODE VALUE. Code 0 is success, -1 hangs, -2 crashes, and any other is that NVML error. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { HANG = -1, CRASH = -2, NOT_SUPPORTED = 3, INSUFFICIENT_SIZE = 7, VALUE = 512 };

typedef struct { unsigned long long total, free, used; } Memory;
typedef struct { unsigned pid; unsigned long long used; unsigned gpu_instance, compute_instance; } Process;

/* A device's handle is its index plus one; 0 stands for the driver itself. */
static int answer(uintptr_t device, const char *field, char *value) {
    Dl_info self;
    char path[4096], wanted[64], key[64], line[VALUE];
    int code = NOT_SUPPORTED, start;
    dladdr((void *)answer, &self);
    snprintf(path, sizeof path, "%.*s/nvml.conf", (int)(strrchr(self.dli_fname, '/') - self.dli_fname), self.dli_fname);
    if (device) snprintf(wanted, sizeof wanted, "%d.%s", (int)device - 1, field);
    else snprintf(wanted, sizeof wanted, "%s", field);
    value[0] = 0;
    FILE *file = fopen(path, "r");
    while (fgets(line, sizeof line, file)) {
        int found;
        line[strcspn(line, "\n")] = 0;
        if (sscanf(line, "%63s %d %n", key, &found, &start) == 2 && !strcmp(key, wanted)) {
            code = found;
            strcpy(value, line + start);
        }
    }
    fclose(file);
    while (code == HANG) pause();
    if (code == CRASH) raise(SIGKILL);
    return code;
}

static int text(uintptr_t device, const char *field, char *out, unsigned size) {
    char value[VALUE];
    int code = answer(device, field, value);
    snprintf(out, size, "%s", value);
    return code;
}

static int pair(uintptr_t device, const char *field, int *first, int *second) {
    char value[VALUE];
    int code = answer(device, field, value);
    sscanf(value, "%d %d", first, second);
    return code;
}

int nvmlInitWithFlags(unsigned flags) { char value[VALUE]; return answer(0, "init", value); }
int nvmlShutdown(void) { return 0; }
const char *nvmlErrorString(int code) { return "Stand-in error"; }
int nvmlSystemGetDriverVersion(char *out, unsigned size) { return text(0, "driver", out, size); }
int nvmlDeviceGetCount_v2(int *count) { int unused; return pair(0, "count", count, &unused); }
int nvmlDeviceGetName(uintptr_t device, char *out, unsigned size) { return text(device, "name", out, size); }
int nvmlDeviceGetUUID(uintptr_t device, char *out, unsigned size) { return text(device, "uuid", out, size); }
int nvmlDeviceGetMigMode(uintptr_t device, int *now, int *pending) { return pair(device, "mig", now, pending); }

int nvmlDeviceGetCudaComputeCapability(uintptr_t device, int *major, int *minor) {
    return pair(device, "capability", major, minor);
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, uintptr_t *device) {
    char value[VALUE];
    *device = index + 1;
    return answer(*device, "handle", value);
}

int nvmlDeviceGetMemoryInfo(uintptr_t device, Memory *memory) {
    char value[VALUE];
    int code = answer(device, "memory", value);
    sscanf(value, "%llu %llu", &memory->total, &memory->free);
    memory->used = memory->total - memory->free;
    return code;
}

int nvmlDeviceGetComputeRunningProcesses_v3(uintptr_t device, unsigned *count, Process *processes) {
    char value[VALUE], *rest = value;
    int code = answer(device, "processes", value), length;
    unsigned room = *count;
    Process process = {0};
    if (code) return code;
    for (*count = 0; sscanf(rest, "%u %llu%n", &process.pid, &process.used, &length) == 2; rest += length) {
        if (*count < room) processes[*count] = process;
        ++*count;
    }
    return *count > room ? INSUFFICIENT_SIZE : 0;
}
