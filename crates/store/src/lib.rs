//! SQLite and Redis stores for Subgrant.
