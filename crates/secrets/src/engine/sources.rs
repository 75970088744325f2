//! Polls the stores that SecretSources name.
