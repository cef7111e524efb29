"""Model directories: manifests, fingerprints, loading and downloads."""
