"""The table in docs/papers.md: the papers' figures beside the project's."""
