"""The registry at scale, beside IBM ContextForge. See docs/performance.md."""
