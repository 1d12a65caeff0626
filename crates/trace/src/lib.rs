//! Reads Subgrant's audit log: delegation trees, combined reach, replay and suggestions.
