//! Subgrant's tool catalog, decision service, tower layer and pre-tool hook.
