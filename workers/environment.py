"""The settings that keep Ray private and quick to notice a lost node. They must be set before Ray is imported."""

import ipaddress
import socket


def ray_environment(loopback: bool) -> dict[str, str]:
    return {
        "RAY_AUTH_MODE": "token",
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "disabled",  # not a URL, so a report fails before any socket opens
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0" if loopback else "1",  # despite its name, 0 means loopback only
        "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
        "RAY_ENABLE_AUTO_CONNECT": "0",  # else a stray call after shutdown would start Ray with its defaults
        "RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1",  # the scheduler hands out GPUs, call by call
        "RAY_gcs_rpc_server_reconnect_timeout_s": "20",
    }


# Read by the head, which passes them on to every node.
SYSTEM_CONFIG = {
    "health_check_initial_delay_ms": 5_000,
    "health_check_period_ms": 1_000,
    "health_check_timeout_ms": 2_500,
    "health_check_failure_threshold": 3,
    "max_direct_call_object_size": 4 * 2**20,  # islands travel inside the call, not through the object store
    "worker_niceness": 5,  # below the controller, yet not starved by other programs
    "memory_monitor_refresh_ms": 0,  # it would kill whole workers; evaluators end only the call that is to blame
    "worker_oom_score_adjustment": 0,  # likewise for the kernel, which should pick a call
    "task_events_report_interval_ms": 0,  # nothing reads them, and the head would keep them all
    "enable_metrics_collection": False,
}


def is_loopback(host: str) -> bool:
    return all(ipaddress.ip_address(found[4][0]).is_loopback for found in socket.getaddrinfo(host, None))


def address_towards(head: str) -> str:
    """This machine's address as the head at HOST:PORT sees it. It fails at once where Ray would retry for minutes."""
    host, _, port = head.rpartition(":")
    with socket.create_connection((socket.gethostbyname(host), int(port)), timeout=5) as probe:
        return probe.getsockname()[0]
