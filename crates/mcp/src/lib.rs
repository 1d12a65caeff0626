//! Subgrant's MCP proxy.
