//! A server's certificate.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use rustls::ServerConfig;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use subgrant::text::quote;
use tokio_rustls::TlsAcceptor;

const LONGEST_PEM: usize = 1 << 20;

/// A certificate chain and its private key.
#[derive(Clone)]
pub struct Tls(pub(super) TlsAcceptor);

impl Tls {
    /// Reads both from PEM files.
    ///
    /// # Errors
    /// If either is unreadable or not PEM, or the key is not the certificate's.
    pub fn load(certificate: &Path, key: &Path) -> io::Result<Self> {
        let read = |path| subgrant_host::read_file(path, LONGEST_PEM).map_err(io::Error::other);
        // The parser's own errors quote the file, which may be the key.
        let lacks = |path: &Path, what| {
            io::Error::other(format!(
                "{} holds no {what} in PEM form",
                quote(&path.to_string_lossy())
            ))
        };
        let chain: Result<Vec<_>, _> =
            CertificateDer::pem_slice_iter(read(certificate)?.as_bytes()).collect();
        let chain = chain
            .ok()
            .filter(|chain| !chain.is_empty())
            .ok_or_else(|| lacks(certificate, "certificate"))?;
        let key = PrivateKeyDer::from_pem_slice(read(key)?.as_bytes())
            .map_err(|_| lacks(key, "private key"))?;
        let mut config = ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .and_then(|config| config.with_no_client_auth().with_single_cert(chain, key))
            .map_err(|error| {
                io::Error::other(format!("cannot use the certificate with this key: {error}"))
            })?;
        config.alpn_protocols = vec![b"http/1.1".into()];
        Ok(Self(Arc::new(config).into()))
    }
}

#[allow(
    deprecated,
    reason = "ring lacks post-quantum key exchange, but builds with only a C compiler"
)]
pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

impl fmt::Debug for Tls {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tls").finish_non_exhaustive()
    }
}
