"""How the process's file descriptors are shared out."""

import resource


def connection_capacity() -> int:
    """How many connections the descriptor limit can hold, with room left for everything else."""
    descriptors = _limit()
    return (descriptors - min(1024, descriptors // 2) - idle_origin_capacity()) // 2


def idle_origin_capacity() -> int:
    return min(1024, _limit() // 16)


def _limit() -> int:
    soft, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    return 2**31 if soft == resource.RLIM_INFINITY else soft
