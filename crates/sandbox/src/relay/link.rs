//! Faults below TLS, so that the client talks to the server's own HTTP stack.

use std::future::pending;
use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZero;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::sync::{mpsc, watch};
use tokio::time::{Instant, sleep_until};

use crate::listener::Listener;

/// The most that is read at once, and how many such reads may be on their way.
const CHUNK: usize = 16 << 10;
const IN_FLIGHT: usize = 64;

/// Passes TCP connections on to a server until it is dropped. It starts with no fault.
#[derive(Debug)]
pub struct Link {
    url: String,
    shared: Arc<Shared>,
    _listener: Listener,
}

#[derive(Debug)]
struct Shared {
    server: SocketAddr,
    state: Mutex<State>,
    /// Each connection subscribes when it opens, so a message reaches only those that are open.
    silenced: watch::Sender<()>,
    cut: watch::Sender<()>,
}

#[derive(Debug, Default)]
struct State {
    round_trip: Duration,
    bytes_a_second: Option<NonZero<u32>>,
    /// For each [`Direction`], when the bytes that were sent so far will have passed.
    busy_until: [Option<Instant>; 2],
    opened: usize,
}

#[derive(Clone, Copy)]
enum Direction {
    ToServer,
    ToClient,
}

impl Link {
    /// A link to the server at `url`, such as `https://127.0.0.1:6443`.
    pub fn to(url: &str) -> Result<Self> {
        let (scheme, server) = url.split_once("://").context("the URL has no scheme")?;
        let shared = Arc::new(Shared {
            server: server.parse().context("the URL must end in an IP address and a port")?,
            state: Mutex::default(),
            silenced: watch::Sender::default(),
            cut: watch::Sender::default(),
        });
        let serving = shared.clone();
        let address = (Ipv4Addr::LOCALHOST, 0).into();
        let listener =
            Listener::start("link", address, move |client| serving.clone().serve(client))?;
        Ok(Self { url: format!("{scheme}://{}", listener.address()), shared, _listener: listener })
    }

    /// The server's URL through this link.
    pub fn url(&self) -> &str {
        &self.url
    }

    /// Puts the server `round_trip` away, from now on.
    pub fn delay(&self, round_trip: Duration) {
        self.shared.state.lock().round_trip = round_trip;
    }

    /// Limits each direction, for all connections together. `None` lifts the limit.
    pub fn throttle(&self, bytes_a_second: Option<NonZero<u32>>) {
        self.shared.state.lock().bytes_a_second = bytes_a_second;
    }

    /// Has the open connections carry nothing more, and not close either, as when a NAT gateway
    /// forgets them. New connections work.
    pub fn silence(&self) {
        self.shared.silenced.send_replace(());
    }

    /// Closes the open connections, silent ones too.
    pub fn cut(&self) {
        self.shared.cut.send_replace(());
    }

    /// How many connections are open. A silent one counts until it is cut.
    pub fn open(&self) -> usize {
        self.shared.cut.receiver_count()
    }

    /// How many connections there have been.
    pub fn opened(&self) -> usize {
        self.shared.state.lock().opened
    }
}

impl Shared {
    async fn serve(self: Arc<Self>, mut client: TcpStream) {
        let (mut silenced, mut cut) = (self.silenced.subscribe(), self.cut.subscribe());
        self.state.lock().opened += 1;
        let Ok(mut server) = TcpStream::connect(self.server).await else { return };
        let _ = server.set_nodelay(true);
        let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
        let carry = async {
            tokio::try_join!(
                self.carry(from_client, to_server, Direction::ToServer),
                self.carry(from_server, to_client, Direction::ToClient),
            )
        };
        let until_closed = async {
            tokio::select! {
                biased;
                _ = silenced.changed() => {}
                _ = carry => return,
            }
            pending().await
        };
        tokio::select! {
            () = until_closed => {}
            _ = cut.changed() => {}
        }
    }

    /// Reads ahead of what it writes, so that a delay does not also limit the rate.
    async fn carry(
        &self,
        mut from: ReadHalf<'_>,
        mut to: WriteHalf<'_>,
        direction: Direction,
    ) -> Result<()> {
        let (sent, mut arriving) = mpsc::channel::<(Instant, Vec<u8>)>(IN_FLIGHT);
        let read = async move {
            loop {
                let mut chunk = Vec::with_capacity(CHUNK);
                if from.read_buf(&mut chunk).await? == 0 {
                    return anyhow::Ok(());
                }
                let (passed, one_way) = self.book(direction, chunk.len());
                // Waiting here lets the connections take turns on a slow link.
                wait_until(passed).await;
                sent.send((passed + one_way, chunk)).await?;
            }
        };
        let write = async {
            while let Some((due, chunk)) = arriving.recv().await {
                wait_until(due).await;
                to.write_all(&chunk).await?;
            }
            Ok(to.shutdown().await?)
        };
        tokio::try_join!(read, write).map(drop)
    }

    /// When `bytes` more will have passed the link, and how long they then take to arrive.
    fn book(&self, direction: Direction, bytes: usize) -> (Instant, Duration) {
        let (now, mut state) = (Instant::now(), self.state.lock());
        let one_way = state.round_trip / 2;
        let Some(rate) = state.bytes_a_second else { return (now, one_way) };
        let busy_until = &mut state.busy_until[direction as usize];
        let takes = Duration::from_secs_f64(bytes as f64 / f64::from(rate.get()));
        (*busy_until.insert(busy_until.map_or(now, |until| until.max(now)) + takes), one_way)
    }
}

/// A timer takes a millisecond even if it is due, which would slow a link with no fault.
async fn wait_until(due: Instant) {
    if due > Instant::now() {
        sleep_until(due).await;
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::copy;
    use tokio::time::timeout;

    use super::*;

    fn echo() -> Result<(Listener, Link)> {
        let address = (Ipv4Addr::LOCALHOST, 0).into();
        let server = Listener::start("echo", address, async |mut stream| {
            let (mut from, mut to) = stream.split();
            let _ = copy(&mut from, &mut to).await;
        })?;
        let link = Link::to(&format!("tcp://{}", server.address()))?;
        Ok((server, link))
    }

    async fn connect(link: &Link) -> Result<TcpStream> {
        Ok(TcpStream::connect(link.url().trim_start_matches("tcp://")).await?)
    }

    async fn round_trip(stream: &mut TcpStream, bytes: usize) -> Result<Duration> {
        let started = Instant::now();
        stream.write_all(&vec![7; bytes]).await?;
        stream.read_exact(&mut vec![0; bytes]).await?;
        Ok(started.elapsed())
    }

    #[tokio::test]
    async fn a_delay_and_a_limit_each_take_their_time() -> Result<()> {
        let (_server, link) = echo()?;
        let mut stream = connect(&link).await?;
        link.delay(Duration::from_millis(100));
        assert!(round_trip(&mut stream, 1).await? >= Duration::from_millis(100));
        link.delay(Duration::ZERO);
        link.throttle(NonZero::new(10_000));
        assert!(round_trip(&mut stream, 1000).await? >= Duration::from_millis(100));
        Ok(())
    }

    #[tokio::test]
    async fn silence_spares_new_connections_and_closes_none() -> Result<()> {
        let (_server, link) = echo()?;
        let mut old = connect(&link).await?;
        round_trip(&mut old, 1).await?;
        link.silence();
        old.write_all(b"lost").await?;
        round_trip(&mut connect(&link).await?, 1).await?;
        assert!(timeout(Duration::from_millis(50), old.read_u8()).await.is_err());
        assert_eq!(link.opened(), 2);

        link.cut();
        assert!(old.read_u8().await.is_err());
        Ok(())
    }
}
