from contextlib import closing

from tests.jobs import logged, logging_job
from tests.servers import Server, eventually
from workers.node import NodeOptions, RayNode


def test_a_command_job_with_an_uploaded_program_runs_and_is_overtaken_by_a_higher_priority(tmp_path):
    with closing(RayNode(NodeOptions("127.0.0.1", workers=2), "the-cluster's-token")) as head:
        address = head.wait_until_up()["address"]
        with Server(tmp_path, 0, "--ray", address, environment={"RAY_AUTH_TOKEN": "the-cluster's-token"}) as server:
            with open("/bin/sh", "rb") as binary:
                upload = server.http.post("/v1/files", content=binary.read()).json()["id"]
            slow = server.submit(
                {
                    "variables": {"n": {"type": "int", "low": -900, "high": 900}},
                    "files": {
                        "solver": {"upload": upload, "executable": True},
                        "deck": "sleep 0.1; echo $(({n} * {n}))",
                    },
                    "evaluator": {"type": "command", "argv": ["./solver", "deck"], "templates": ["deck"]},
                    "algorithm": "ga",
                    "islands": {"count": 1, "size": 100},
                    "stop": {"evaluations": 100},
                    "seed": 1,
                }
            )
            eventually(lambda: server.get(f"jobs/{slow}")["calls"])
            log = tmp_path / "log"
            layout = {"algorithm": "ga", "islands": {"count": 1, "size": 40}, "stop": {"evaluations": 40}}
            urgent = server.submit(logging_job(log, 0.1) | layout | {"priority": 1})
            eventually(lambda: logged(log))
            before = server.get(f"jobs/{slow}/evaluations")["total"]
            eventually(lambda: len(logged(log)) >= 30)
            assert server.get(f"jobs/{slow}/evaluations")["total"] <= before + 1
            assert server.result(urgent)["state"] == "succeeded"
            best = server.result(slow)["best"]
            assert best["objectives"]["fitness"] == best["variables"]["n"] ** 2
        assert head.alive
