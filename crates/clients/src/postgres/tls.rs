//! `sslmode` and its companions, with the meanings that libpq gives them.

use std::{
    collections::BTreeMap,
    env,
    path::{Path, PathBuf},
    sync::Arc,
};

use mergeline_core::{Error, Result, quoted, spec::suggest};
use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor, verify_server_name,
    },
    crypto::{WebPkiSupportedAlgorithms, ring, verify_tls12_signature, verify_tls13_signature},
    pki_types::{
        CertificateDer, PrivateKeyDer, ServerName, UnixTime,
        pem::{self, PemObject},
    },
    server::ParsedCertificate,
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

const MODES: [&str; 6] = ["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];

/// The value of `sslrootcert` that stands for the system's roots.
const SYSTEM: &str = "system";

pub(super) struct Tls {
    mode: String,
    roots: Option<String>,
    /// The file of the client's certificate.
    certificate: Option<PathBuf>,
    /// The file of the client's key.
    key: Option<PathBuf>,
}

impl Tls {
    /// Takes out the parameters that the client library does not know.
    pub(super) fn take_from(parameters: &mut BTreeMap<String, String>) -> Result<Self> {
        let mut mode = parameters.remove("sslmode").unwrap_or("prefer".into());
        if !MODES.contains(&mode.as_str()) {
            return Err(Error::usage(format!(
                "unknown sslmode {}; {}",
                quoted(&mode),
                suggest(&mode, MODES)
            )));
        }
        let roots = parameters.remove("sslrootcert");
        // Anyone can have a certificate signed by a public authority, so only the name in it proves anything.
        if roots.as_deref() == Some(SYSTEM) {
            if mode == "disable" {
                return Err(Error::usage(
                    "sslrootcert=system checks the certificate, but sslmode is disable",
                )
                .with_hint("leave out one of the two, in the URL and in PGSSLMODE or PGSSLROOTCERT"));
            }
            mode = "verify-full".into();
        }
        let [certificate, key] = ["sslcert", "sslkey"].map(|name| parameters.remove(name).map(PathBuf::from));
        Ok(Self { mode, roots, certificate, key })
    }

    pub(super) fn mode(&self) -> SslMode {
        match self.mode.as_str() {
            "disable" => SslMode::Disable,
            "allow" | "prefer" => SslMode::Prefer,
            _ => SslMode::Require,
        }
    }

    #[allow(deprecated, reason = "ring lacks post-quantum algorithms, but it builds with only a C compiler")]
    pub(super) fn connector(&self) -> Result<MakeRustlsConnect> {
        let provider = Arc::new(ring::default_provider());
        let checks_chain =
            self.mode.starts_with("verify") || (self.mode == "require" && self.roots.is_some());
        let verifier = Verifier {
            roots: checks_chain.then(|| self.root_store()).transpose()?,
            checks_name: self.mode == "verify-full",
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(Error::from_cause)?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let config = match self.identity() {
            None => builder.with_no_client_auth(),
            Some((certificate, key)) => {
                let private = PrivateKeyDer::from_pem_file(&key).map_err(|_| unreadable(&key))?;
                builder.with_client_auth_cert(certificates(&certificate)?, private).map_err(|cause| {
                    Error::usage(format!("cannot use sslcert with sslkey: {cause}")).caused_by(cause)
                })?
            }
        };
        Ok(MakeRustlsConnect::new(config))
    }

    /// The files of the client's certificate and key. If only one is given, the other has its usual place.
    fn identity(&self) -> Option<(PathBuf, PathBuf)> {
        let (given, missing) = match (&self.certificate, &self.key) {
            (None, None) => return None,
            (Some(_), _) => ("sslcert", "sslkey"),
            (None, _) => ("sslkey", "sslcert"),
        };
        let certificate = self.certificate.clone().or_else(|| usual_file("postgresql.crt"));
        let identity = certificate.zip(self.key.clone().or_else(|| usual_file("postgresql.key")));
        if identity.is_none() && self.mode != "disable" {
            tracing::warn!("{given} is given without {missing}, so no client certificate is sent");
        }
        identity
    }

    fn root_store(&self) -> Result<RootCertStore> {
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(match self.roots.as_deref() {
            None | Some(SYSTEM) => rustls_native_certs::load_native_certs().certs,
            Some(file) => certificates(file.as_ref())?,
        });
        Ok(store)
    }
}

fn usual_file(name: &str) -> Option<PathBuf> {
    Some(env::home_dir()?.join(".postgresql").join(name)).filter(|file| file.exists())
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let all: Result<_, pem::Error> = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
    all.map_err(|cause| unreadable(file).caused_by(cause))
}

/// It has no cause of its own, since that of a key may quote a line of it.
fn unreadable(file: &Path) -> Error {
    Error::usage(format!("cannot read {} as a PEM file", quoted(file.to_string_lossy())))
}

/// Checks as much of the server's certificate as the mode asks for.
#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

type Verdict<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Verdict<ServerCertVerified> {
        if let Some(roots) = &self.roots {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
            if self.checks_name {
                verify_server_name(&parsed, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        verify_tls12_signature(message, certificate, signed, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Verdict<HandshakeSignatureValid> {
        verify_tls13_signature(message, certificate, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
