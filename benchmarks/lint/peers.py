"""Runs other scanners' offline analysers, in their own environment: servers in, flagged tools out."""

import asyncio
import json
import logging
import sys
import time

from agent_os.mcp_security import MCPSecurityScanner
from mcpscanner.core.analyzers.yara_analyzer import YaraAnalyzer


async def main() -> None:
    logging.disable()
    yara, microsoft = YaraAnalyzer(), MCPSecurityScanner()

    async def cisco_flags(tool: dict) -> bool:
        """The description, then the rest as JSON, as its own scanner does."""
        rest = json.dumps({key: value for key, value in tool.items() if key != "description"})
        return bool(await yara.analyze(tool.get("description") or "") + await yara.analyze(rest))

    async def microsoft_flags(tool: dict) -> bool:
        """Without the schema, since it flags every tool whose schema has no properties."""
        return bool(microsoft.scan_tool(tool["name"], tool.get("description") or ""))

    scanners = {"Cisco, YARA": cisco_flags, "Microsoft, text only": microsoft_flags}
    results: dict = {scanner: {} for scanner in scanners}
    for name, servers in json.load(sys.stdin).items():
        for scanner, flags in scanners.items():
            start = time.process_time()
            flagged = [[tool["name"] for tool in server["tools"] if await flags(tool)] for server in servers]
            results[scanner][name] = flagged, time.process_time() - start
    json.dump(results, sys.stdout)


if __name__ == "__main__":
    asyncio.run(main())
