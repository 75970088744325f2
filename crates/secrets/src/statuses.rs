//! What SyncedSecrets report about each cluster.
