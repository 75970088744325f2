use std::time::Duration;

use futures::future::join_all;
use rcgen::{CertificateParams, ExtendedKeyUsagePurpose, IsCa, date_time_ymd};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::server::{Pair, STREAMS, Server, proxy_to};
use super::*;
use crate::error::{REPLY_LIMIT, SILENCE_LIMIT};
use crate::turns::AT_ONCE;
use crate::{Guard, Proxy, ProxyFault, TlsFault};

const EMPTY_REPLY: &[u8] = b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";

fn client_of(transports: &Transports, url: &str, trusted: Option<&Pair>) -> Client {
    let address = Guard::default().admit(url).unwrap();
    transports.client(address, trusted.map(Pair::pem).as_deref()).unwrap()
}

fn client(url: &str, trusted: Option<&Pair>) -> Client {
    client_of(&Transports::default(), url, trusted)
}

fn listing(hosts: &[&str]) -> Guard {
    Guard::new(hosts.iter().map(|host| host.parse().unwrap()).collect())
}

async fn text(request: Request) -> Result<String, Error> {
    request.send().await.map(|reply| String::from_utf8_lossy(&reply.body).into_owned())
}

async fn get(client: &Client) -> Result<(), Error> {
    text(client.get([])).await.map(|text| assert_eq!(text, "GET - "))
}

/// A server with each protocol: HTTP/1.1, the same over TLS, and HTTP/2.
async fn each_protocol(pair: &Pair) -> [Server; 3] {
    [
        Server::start(None).await,
        Server::start(Some(pair.tls("http/1.1", None))).await,
        Server::start(Some(pair.tls("h2", None))).await,
    ]
}

/// The URL of a server that reads a request on each connection, and leaves the rest to `script`.
async fn scripted<F>(script: impl Fn(TcpStream) -> F + Send + 'static) -> String
where
    F: Future<Output = std::io::Result<()>> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async move {
        while let Ok((mut stream, _)) = listener.accept().await {
            assert_ne!(stream.read(&mut [0; 4096]).await.unwrap(), 0);
            tokio::spawn(script(stream));
        }
    });
    url
}

async fn replying(reply: Vec<u8>) -> String {
    let reply = Arc::new(reply);
    scripted(move |mut stream| {
        let reply = reply.clone();
        async move { stream.write_all(&reply).await }
    })
    .await
}

async fn until(what: &str, is_so: impl Fn() -> bool) {
    let start = Instant::now();
    while !is_so() {
        assert!(start.elapsed() < SILENCE_LIMIT, "never {what}");
        sleep(Duration::from_millis(5)).await;
    }
}

/// Runs `work` on a paused clock. That would jump to the next deadline whenever a socket is waited
/// for, so it is given small steps to take.
async fn in_fast_time<T>(work: impl Future<Output = T>) -> T {
    tokio::time::pause();
    let steps = async {
        loop {
            std::thread::sleep(Duration::from_micros(200));
            sleep(Duration::from_millis(20)).await;
        }
    };
    let result = tokio::select! { result = work => result, never = steps => never };
    tokio::time::resume();
    result
}

#[tokio::test]
async fn a_reply_may_reach_the_limit_and_not_pass_it() {
    for (size, expected) in
        [(REPLY_LIMIT, Ok(REPLY_LIMIT)), (REPLY_LIMIT + 1, Err(Error::TooLarge))]
    {
        for length in [format!("Content-Length: {size}"), "Connection: close".to_owned()] {
            let head = format!("HTTP/1.1 200 OK\r\n{length}\r\n\r\n");
            let url = replying([head.into_bytes(), vec![b'x'; size]].concat()).await;
            let reply = client(&url, None).get([]).send().await;
            assert_eq!(reply.map(|reply| reply.body.len()), expected, "{length}");
        }
    }
}

#[tokio::test]
async fn the_deadline_measures_silence_and_a_drip_has_an_end() {
    for (gap, bytes, expected) in
        [(8, 5, Ok(5)), (12, 5, Err(Error::TimedOut)), (8, 100, Err(Error::TooSlow))]
    {
        let url = scripted(move |mut stream| async move {
            let head = format!("HTTP/1.1 200 OK\r\nContent-Length: {bytes}\r\n\r\n");
            stream.set_nodelay(true)?;
            stream.write_all(head.as_bytes()).await?;
            loop {
                sleep(Duration::from_secs(gap)).await;
                stream.write_all(b"x").await?;
            }
        });
        let reply = in_fast_time(client(&url.await, None).get([]).send()).await;
        assert_eq!(reply.map(|reply| reply.body.len()), expected, "{bytes} bytes, {gap} s apart");
    }
}

#[tokio::test]
async fn many_sources_of_one_server_share_a_few_connections() {
    let pair = Pair::new(|_| {});
    for (server, most) in each_protocol(&pair).await.into_iter().zip([AT_ONCE, AT_ONCE, 1]) {
        let transports = Transports::default();
        let clients =
            Vec::from_iter((0..300).map(|_| client_of(&transports, &server.url, Some(&pair))));
        let mut calls = JoinSet::new();
        for client in clients.iter().chain(&clients) {
            let client = client.clone();
            calls.spawn(async move { get(&client).await });
        }
        assert_eq!(calls.join_all().await, vec![Ok(()); 600]);
        // On a busy machine calls become overdue and add connections, so only the rest is exact.
        until("few", || server.counts.open() <= AT_ONCE).await;
        let opened = server.counts.opened();
        assert!(opened < 300, "{opened}");
        assert!(join_all(clients[..most].iter().map(get)).await.iter().all(Result::is_ok));
        assert_eq!(server.counts.opened(), opened);
        drop(clients);
        until("closed", || server.counts.open() == 0).await;
    }
}

#[tokio::test]
async fn calls_that_start_together_share_one_http_2_connection() {
    let pair = Pair::new(|_| {});
    let server = Server::start(Some(pair.tls("h2", None))).await;
    let client = client(&server.url, Some(&pair));
    assert_eq!(join_all([&client; 50].map(get)).await, vec![Ok(()); 50]);
    assert_eq!(server.counts.opened(), 1);
}

#[tokio::test]
async fn hung_calls_that_fill_a_connection_hold_up_no_other_source() {
    let pair = Pair::new(|_| {});
    for server in each_protocol(&pair).await {
        let (transports, mut hung) = (Transports::default(), JoinSet::new());
        for _ in 0..STREAMS {
            hung.spawn(client_of(&transports, &server.url, Some(&pair)).get(["hang"]).send());
        }
        until("hung", || server.counts.requests() == hung.len()).await;
        assert_eq!(get(&client_of(&transports, &server.url, Some(&pair))).await, Ok(()));
        assert!(hung.try_join_next().is_none(), "it had to wait for a deadline");
    }
}

#[tokio::test]
async fn silent_connections_cost_one_deadline_at_most() {
    let pair = Pair::new(|_| {});
    let firsts = [Err(Error::TimedOut), Err(Error::TimedOut), Ok(())];
    for (server, first) in each_protocol(&pair).await.into_iter().zip(firsts) {
        let client = client(&server.url, Some(&pair));
        assert_eq!(join_all([&client; 8].map(get)).await, vec![Ok(()); 8]);
        server.silence();
        assert_eq!(in_fast_time(get(&client)).await, first);
        assert_eq!(join_all([&client; 8].map(get)).await, vec![Ok(()); 8]);
    }
}

#[tokio::test]
async fn only_a_get_is_sent_again_when_a_used_connection_breaks() {
    let url = scripted(|mut stream| async move {
        stream.write_all(EMPTY_REPLY).await?;
        stream.read(&mut [0; 4096]).await.map(drop)
    });
    let client = client(&url.await, None);
    for _ in 0..3 {
        assert_eq!(text(client.get([])).await, Ok(String::new()));
    }
    let posted = text(client.post([], Vec::new())).await;
    assert!(matches!(posted, Err(Error::Unreachable(_))), "{posted:?}");
}

#[tokio::test]
async fn a_standby_is_followed_only_to_a_listed_server() {
    let (standby, active) = (Server::start(None).await, Server::start(None).await);
    let post = async |guard: Guard| {
        let client = Transports::default().client(guard.admit(&standby.url).unwrap(), None);
        let request = client.unwrap().post([], b"{}".into()).query("to", &active.url);
        text(request.header("token", "t").unwrap()).await
    };
    for guard in [Guard::default(), listing(&[&standby.address.to_string()])] {
        assert_eq!(post(guard).await, Err(Error::Standby));
    }
    assert_eq!(active.counts.opened(), 0);
    assert_eq!(post(listing(&["127.0.0.1"])).await, Ok("POST t {}".into()));
}

#[tokio::test]
async fn a_circle_of_redirects_ends() {
    let url = replying(b"HTTP/1.1 302 Found\r\nLocation: /\r\nConnection: close\r\n\r\n".into());
    assert_eq!(get(&client(&url.await, None)).await, Err(Error::Redirected));
}

#[tokio::test]
async fn a_certificate_in_the_bundle_is_accepted_for_its_name_dates_and_purpose() {
    type Change = fn(&mut CertificateParams);
    let misused = TlsFault::Other("invalid peer certificate: InvalidPurpose".into());
    let cases: [(Change, _); 6] = [
        (|_| {}, None),
        (|params| params.is_ca = IsCa::NoCa, None),
        (|params| _ = params.subject_alt_names.remove(0), Some(TlsFault::WrongName)),
        (|params| params.not_after = date_time_ymd(2001, 1, 1), Some(TlsFault::Expired)),
        (|params| params.not_before = date_time_ymd(3001, 1, 1), Some(TlsFault::NotValidYet)),
        (|p| p.extended_key_usages.push(ExtendedKeyUsagePurpose::ClientAuth), Some(misused)),
    ];
    for (change, fault) in cases {
        let pair = Pair::new(change);
        let server = Server::start(Some(pair.tls("h2", None))).await;
        assert_eq!(get(&client(&server.url, Some(&pair))).await.err(), fault.map(Error::Tls));
    }
}

#[tokio::test]
async fn one_sources_ca_serves_no_other() {
    let (own, other) = (Pair::new(|_| {}), Pair::new(|_| {}));
    let (server, transports) = (Server::start(Some(own.tls("h2", None))).await, Default::default());
    let trusting = client_of(&transports, &server.url, Some(&own));
    assert_eq!(get(&trusting).await, Ok(()));
    let doubting = client_of(&transports, &server.url, Some(&other));
    assert_eq!(get(&doubting).await, Err(Error::Tls(TlsFault::UnknownCa)));
}

#[tokio::test]
async fn a_client_certificate_is_shown_only_by_its_own_client() {
    let pair = Pair::new(|_| {});
    let [known, unknown] = [(); 2].map(|()| Pair::new(|params| params.is_ca = IsCa::NoCa));
    for protocol in ["http/1.1", "h2"] {
        let server = Server::start(Some(pair.tls(protocol, Some(known.certificate.der())))).await;
        let anonymous = client(&server.url, Some(&pair));
        let [known, unknown] = [&known, &unknown]
            .map(|own| anonymous.with_identity(&own.pem(), &own.key.serialize_pem()).unwrap());
        assert_eq!(get(&known).await, Ok(()));
        assert_eq!(get(&anonymous).await, Err(Error::Tls(TlsFault::CertificateDemanded)));
        assert_eq!(get(&unknown).await, Err(Error::Tls(TlsFault::CertificateRefused)));
    }
    let plain = client("http://127.0.0.1:1", None).with_identity("", "").err().unwrap();
    assert_eq!(plain.to_string(), "a client certificate needs an https address");
}

#[tokio::test]
async fn the_wrong_scheme_for_a_port_is_named() {
    let pair = Pair::new(|_| {});
    let [plain, secure, _] = each_protocol(&pair).await;
    let go = "HTTP/1.0 400 Bad Request\r\n\r\nClient sent an HTTP request to an HTTPS server.\n";
    let cases = [
        (plain.url.replace("http", "https"), TlsFault::NotTls),
        (secure.url.replace("https", "http"), TlsFault::NotPlainHttp),
        (replying(go.into()).await, TlsFault::NotPlainHttp),
    ];
    for (url, fault) in cases {
        assert_eq!(get(&client(&url, Some(&pair))).await, Err(Error::Tls(fault)), "{url}");
    }
}

#[tokio::test]
async fn an_ipv6_literal_is_reached_and_checked_against_the_certificate() {
    let Ok(listener) = TcpListener::bind("[::1]:0").await else {
        return eprintln!("skipped: this machine has no IPv6");
    };
    let pair = Pair::new(|_| {});
    let server = Server::on(listener, Some(pair.tls("h2", None)));
    assert_eq!(get(&client(&server.url, Some(&pair))).await, Ok(()));
}

#[tokio::test]
async fn a_proxy_tunnels_to_a_listed_name_with_the_password_that_its_file_has_now() {
    let (pair, file) = (Pair::new(|_| {}), tempfile::NamedTempFile::new().unwrap());
    for server in each_protocol(&pair).await {
        let (url, asked) = proxy_to(server.address).await;
        let proxy = url.parse::<Proxy>().unwrap().with_credentials(Some(file.path().into()));
        let guard = listing(&["vault.test", "denied.test", "127.0.0.1"]).with_proxy(Some(proxy));
        let call = async |host: &str| {
            let address = guard.admit(&server.url.replace("127.0.0.1", host)).unwrap();
            get(&Transports::default().client(address, Some(&pair.pem())).unwrap()).await
        };
        let cases = [
            ("pw", "vault.test", Err(ProxyFault::BadCredentialsFile)),
            ("me:old", "vault.test", Err(ProxyFault::LoginRefused)),
            ("me:pw\n", "vault.test", Ok(())),
            ("me:pw", "denied.test", Err(ProxyFault::TunnelRefused(403))),
            ("", "127.0.0.1", Ok(())),
        ];
        for (credentials, host, expected) in cases {
            std::fs::write(file.path(), credentials).unwrap();
            assert_eq!(call(host).await, expected.map_err(Error::Proxy), "{credentials} {host}");
        }
        let line = |host| format!("CONNECT {host}.test:{} HTTP/1.1", server.address.port());
        assert_eq!(*asked.lock(), ["vault", "vault", "denied"].map(line));
    }
}

#[test]
fn a_bundle_without_a_certificate_is_refused() {
    let address = Guard::default().admit("https://vault.example").unwrap();
    let refused = Transports::default().client(address, Some("not a certificate")).err();
    assert_eq!(refused, Some(Error::BadCaBundle));
}
