"""Source for a measured process to read its own peak memory (Linux)."""

# Not getrusage, whose peak starts at the size of the parent before the exec.
PEAK_BYTES = """int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024"""
