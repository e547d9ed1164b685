"""A running embedded registry rotates its key, is backed up, and moves to a cluster under a running guard."""

from tests.e2e import story
from tests.scanning.guard.agent import GuardedAgent, text_of
from tests.scanning.guard.servers import EchoServer
from tests.support.deployment import Embedded, environment
from tests.support.mcp_server import tool
from tests.support.services import Redis, wait_until
from tests.support.world import NAME

LATER = "com.example/later"


def test_a_guard_carries_on_when_an_earlier_backup_moves_to_postgresql(postgres, tmp_path):
    backup = tmp_path / "backup.gz"
    with Redis() as redis, EchoServer([tool()]) as server, Embedded(CHECK_INTERVAL=1) as registry:
        owner, reviewer = registry.person("olive", "member", "payments"), registry.person("rita", "reviewer")
        story.submit(owner, server, headers=server.keep_face_for_the_registry())
        story.approve(reviewer)
        token = registry.run("token", "create", "--gateway", "edge").stdout.strip()

        assert "again: 2," in registry.run("key", "rotate-encryption").stdout
        key_file = registry.data_dir / "encryption.keys"
        key_file.write_text(key_file.read_text().split()[0])
        registry.run("backup", backup)
        assert "Stop the registry" in registry.run("restore", backup, "--replace", check=False).stderr

        story.submit(owner, server, LATER)
        story.approve(reviewer, LATER)
        with GuardedAgent(registry.url, token, tmp_path) as agent:
            agent.wait_for_tools("later__search", "tracker__search")  # signed under the new key
            assert owner.get(story.path()).json()["check"]["outcome"] == "matched"
            registry.web.stop()

            cluster = {"DATABASE_URL": postgres.new_database_url(), "REDIS_URL": redis.url}
            cluster |= {"DATA_DIR": tmp_path / "cluster", "ENCRYPTION_KEYS": "c" * 32}
            registry.env = environment(**registry.settings, **cluster)
            registry.run("restore", backup, "--keys", key_file)
            registry.start()
            assert owner.get("/catalog").status_code == 503
            assert text_of(agent.call("tracker__search", query="meanwhile")) == "meanwhile"
            again = registry.run("restore", backup, "--replace", "--keys", key_file, check=False)
            assert "Stop the registry" in again.stderr

            wait_until(lambda: registry.run("restore", "--confirm", check=False).returncode == 0)
            assert owner.get(story.path()).json()["check"]["outcome"] == "matched"
            agent.wait_for_tools("tracker__search")
            owner.post(f"/servers/{NAME}/suspend", json={"reason": "Incident"}).raise_for_status()
            agent.wait_for_tools()
