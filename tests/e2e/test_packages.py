"""A package through the cluster, read by the compose file's sandbox service."""

import os

from tests.support.deployment import Cluster
from tests.support.package_index import PackageIndex, needs_bwrap
from tests.support.services import wait_until
from tests.support.world import NAME, VETTING

V = f"/servers/{NAME}/versions/1"


@needs_bwrap
def test_a_package_is_read_by_a_service_without_secrets_and_suspended_when_its_bytes_change(
    postgres, tmp_path
):
    with PackageIndex() as index, Cluster(postgres, workers=0, CHECK_INTERVAL=1) as cluster:
        service = cluster.services["sandbox"]
        assert [name for name in service["environment"] if name.startswith("P")] == [
            "PINLEDGER_ALLOWED_NETWORKS"
        ]
        assert [
            name
            for name, each in cluster.services.items()
            if "seccomp:unconfined" in each.get("security_opt", [])
        ] == ["sandbox"]
        indexes = index.environment | {"PATH": cluster.env["PATH"]}
        sandbox = cluster.spawn(service["command"], indexes | {"HOME": str(tmp_path)})
        sandbox.service = "sandbox"
        cluster.wait_until_healthy(sandbox)
        socket = {"PINLEDGER_SANDBOX_SOCKET": os.fspath(sandbox.folder / "socket")}
        cluster.spawn(cluster.services["worker"]["command"], cluster.env | indexes | socket)

        owner, reviewer = cluster.person("olive", "member", "payments"), cluster.person("rita", "reviewer")
        package = index.publish("pypi", "mailer", "1.0.0")
        owner.post("/servers", json={"name": NAME, "version": "1", "packages": [package]}).raise_for_status()
        digest = wait_until(lambda: owner.get(V).json()["observedDigest"], "the sandbox's reading")
        reviewer.post(
            f"{V}/approve", json={"digest": digest, "riskTier": "low", "vetting": VETTING}
        ).raise_for_status()
        assert not (cluster.data_dir / "packages").exists()

        index.replace("pypi", "mailer", "1.0.0")
        assert wait_until(lambda: owner.get(V).json()["suspension"], "the suspension")["cause"] == "artifact"
