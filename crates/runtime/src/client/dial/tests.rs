use rcgen::CertifiedKey;
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;

use super::*;

#[derive(Clone, Copy, Debug)]
enum Proxy {
    None,
    Http,
    Https,
    Socks,
}

fn certificate(name: &str) -> CertifiedKey<rcgen::KeyPair> {
    rcgen::generate_simple_self_signed([name.to_owned()]).unwrap()
}

async fn accept_connect(stream: &mut impl Io) {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        head.push(stream.read_u8().await.unwrap().into());
    }
    assert!(head.starts_with("CONNECT server.invalid:6443 "), "{head}");
    assert!(head.contains(&BASE64_STANDARD.encode("me:p@ss")), "{head}");
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await.unwrap();
}

async fn accept_socks(stream: &mut TcpStream) {
    let exchanges: [(&[u8], &[u8]); 3] = [
        (b"\x05\x01\x02", b"\x05\x02"),
        (b"\x01\x02me\x04p@ss", b"\x01\0"),
        (b"\x05\x01\0\x03\x0eserver.invalid\x19\x2b", b"\x05\0\0\x01\0\0\0\0\0\0"),
    ];
    for (expected, answer) in exchanges {
        let mut found = vec![0; expected.len()];
        stream.read_exact(&mut found).await.unwrap();
        assert_eq!(found, expected);
        stream.write_all(answer).await.unwrap();
    }
}

/// Dials a server on loopback that demands a client certificate, and plays its own proxy.
async fn dial(proxy: Proxy, offered: &[&[u8]], name: &str) -> Result<Protocol, Fault> {
    let (server, client) = (certificate("kubernetes"), certificate("me"));
    let mut clients = RootCertStore::empty();
    clients.add(client.cert.der().clone()).unwrap();
    let key = rustls::pki_types::PrivatePkcs8KeyDer::from(server.signing_key.serialize_der());
    #[expect(deprecated, reason = "ring is what the binary uses")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let verifier = WebPkiClientVerifier::builder_with_provider(clients.into(), provider.clone());
    let mut tls = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier.build().unwrap())
        .with_single_cert(vec![server.cert.der().clone()], key.into())
        .unwrap();
    tls.alpn_protocols = offered.iter().map(|name| name.to_vec()).collect();
    let tls = TlsAcceptor::from(Arc::new(tls));

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap();
    let scheme = match proxy {
        Proxy::None => None,
        Proxy::Http => Some("http"),
        Proxy::Https => Some("https"),
        Proxy::Socks => Some("socks5"),
    };
    let host = scheme.map_or(address.to_string(), |_| "server.invalid:6443".to_owned());
    let mut config = Config::new(format!("https://{host}").parse().unwrap());
    config.proxy_url = scheme.map(|it| format!("{it}://me:p%40ss@{address}").parse().unwrap());
    config.root_cert = Some(vec![server.cert.der().to_vec()]);
    config.tls_server_name = Some(name.to_owned());
    config.auth_info.client_certificate_data = Some(BASE64_STANDARD.encode(client.cert.pem()));
    config.auth_info.client_key_data =
        Some(BASE64_STANDARD.encode(client.signing_key.serialize_pem()).into());

    let serve = async {
        let mut stream = listener.accept().await.unwrap().0;
        match proxy {
            Proxy::None | Proxy::Https => {}
            Proxy::Http => accept_connect(&mut stream).await,
            Proxy::Socks => accept_socks(&mut stream).await,
        }
        let mut stream: Box<dyn Io> = Box::new(stream);
        if let Proxy::Https = proxy {
            stream = Box::new(tls.accept(stream).await.unwrap());
            accept_connect(&mut stream).await;
        }
        tls.accept(stream).await
    };
    let (dialled, served) = tokio::join!(to(&config).unwrap()(), serve);
    assert_eq!(dialled.is_ok(), served.is_ok());
    dialled.map(|(_, protocol)| protocol)
}

#[tokio::test]
async fn http2_is_used_where_it_is_offered_through_any_proxy() {
    let offers: [(&[&[u8]], _); 3] = [
        (&[b"h2", b"http/1.1"], Protocol::Http2),
        (&[b"http/1.1"], Protocol::Http1),
        (&[], Protocol::Http1),
    ];
    for proxy in [Proxy::None, Proxy::Http, Proxy::Https, Proxy::Socks] {
        for (offered, expected) in offers {
            assert_eq!(dial(proxy, offered, "kubernetes").await, Ok(expected), "{proxy:?}");
        }
    }
}

#[tokio::test]
async fn a_certificate_for_another_name_is_refused() {
    let fault = dial(Proxy::None, &[], "another").await.unwrap_err();
    assert!(fault.to_string().contains("not valid for name"), "{fault}");
}

#[test]
fn an_address_that_cannot_be_used_is_refused_without_its_password() {
    let mut config = Config::new("https://[::1]:6443".parse().unwrap());
    assert_eq!(server_name(&config).unwrap().to_str(), "::1");
    config.proxy_url = Some("ftp://me:hunter2@proxy.invalid".parse().unwrap());
    let refusal = "its proxy-url must start with http://, https:// or socks5://";
    assert_eq!(to(&config).err().unwrap(), refusal);
    let bare = Config::new("server.invalid:6443".parse().unwrap());
    assert_eq!(to(&bare).err().unwrap(), "its server must start with https:// or http://");
}
