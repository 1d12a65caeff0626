//! What Subgrant keeps on a machine: the keyring file, the audit log and real paths.
