//! The connections to one server: as few as carry its requests.
//!
//! A request first gets a [`Slot`], which is room for one stream. So it never queues inside a
//! connection that is full of watches, and its deadline can start when it is really sent.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Weak};
use std::task::{Poll, ready};
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep_until, timeout};

use super::dial::Dial;
use super::gate::{Gate, Turn};
use super::wire::{Chunks, DEAD_AFTER, Failure, Protocol, Request, Response, Room, silent};
use super::{http1, http2};
use crate::{Fault, Task, spawn};

/// How long an unused connection stays. Nothing checks one of HTTP/1.1 meanwhile.
const SPARE_LIFE: Duration = Duration::from_secs(20);

/// The same for a server's only HTTP/2 connection, which the next health probe will want.
const LAST_LIFE: Duration = Duration::from_secs(300);

/// How many HTTP/1.1 connections are opened to one server at once.
const HTTP1_OPENINGS: usize = 8;

#[derive(Clone)]
pub(super) struct Pool(Arc<Shared>);

struct Shared {
    dial: Dial,
    gate: &'static Gate,
    turn: Turn,
    state: Mutex<State>,
}

type Waiter = oneshot::Sender<Result<Slot, Fault>>;

#[derive(Default)]
struct State {
    /// By age. The oldest with room is used, so that the others drain.
    connections: BTreeMap<u64, Box<Connection>>,
    last_id: u64,
    waiting: VecDeque<Waiter>,
    /// How the last attempt to open a connection ended.
    last_opening: Option<Result<Protocol, ()>>,
}

struct Connection {
    /// `None` while it is being opened.
    sender: Option<Sender>,
    room: Room,
    slots: usize,
    last_used: Instant,
    _task: Task,
}

#[derive(Clone)]
enum Sender {
    Http1(http1::Sender),
    Http2(http2::Sender),
}

/// Room for one request, until the end of its reply.
pub(super) struct Slot {
    pool: Pool,
    id: u64,
    sender: Sender,
    leaves: Leaves,
}

/// What becomes of a slot's connection if the slot is dropped now.
#[derive(Clone, Copy, PartialEq)]
enum Leaves {
    Usable,
    Closing,
}

impl Pool {
    pub fn new(dial: Dial, gate: &'static Gate, turn: Turn) -> Self {
        Self(Arc::new(Shared { dial, gate, turn, state: Mutex::default() }))
    }

    /// Waits for room. All who wait for a connection that cannot be opened fail with it.
    pub async fn slot(&self) -> Result<Slot, Fault> {
        let (waiter, answer) = oneshot::channel();
        self.change(|state| state.waiting.push_back(waiter));
        answer.await.unwrap_or_else(|_| Err(silent(DEAD_AFTER)))
    }

    /// Closes every connection, which fails the requests and watches on them.
    pub fn disconnect(&self) {
        self.change(|state| state.connections.clear());
    }

    /// Changes the state, then gives out what room there is and opens what is missing.
    fn change(&self, change: impl FnOnce(&mut State)) {
        let mut given = Vec::new();
        {
            let mut state = self.0.state.lock();
            change(&mut state);
            while let Some(waiter) = state.waiting.pop_front() {
                if waiter.is_closed() {
                    continue;
                }
                let Some((id, sender)) = state.take_room() else {
                    state.waiting.push_front(waiter);
                    break;
                };
                given.push((
                    waiter,
                    Slot { pool: self.clone(), id, sender, leaves: Leaves::Usable },
                ));
            }
            for _ in 0..state.missing() {
                self.open(&mut state);
            }
        }
        // A slot that nobody takes comes back here, so the lock must be free.
        for (waiter, slot) in given {
            _ = waiter.send(Ok(slot));
        }
    }

    fn open(&self, state: &mut State) {
        let turn = match (self.0.turn, state.last_opening) {
            (Turn::Ordinary, Some(Err(()))) => Turn::AfterFailure,
            (turn, _) => turn,
        };
        state.last_id += 1;
        let keeper = Keeper { pool: Arc::downgrade(&self.0), id: state.last_id };
        let connection = Connection {
            sender: None,
            room: Room::Unknown,
            slots: 0,
            last_used: Instant::now(),
            _task: spawn(keeper.run(self.0.dial.clone(), self.0.gate, turn)),
        };
        state.connections.insert(state.last_id, Box::new(connection));
    }
}

impl State {
    fn take_room(&mut self) -> Option<(u64, Sender)> {
        self.connections.iter_mut().find_map(|(id, connection)| {
            let streams = match connection.room {
                // The first request need not wait a round trip to learn that.
                Room::Unknown => 1,
                Room::Streams(streams) => streams,
                Room::Closing => 0,
            };
            let sender = connection.sender.as_ref().filter(|_| connection.slots < streams)?.clone();
            connection.slots += 1;
            Some((*id, sender))
        })
    }

    /// How many more connections to open now.
    fn missing(&self) -> usize {
        let at_once = match self.last_opening {
            _ if self.waiting.is_empty() => return 0,
            Some(Ok(Protocol::Http1)) => self.waiting.len().min(HTTP1_OPENINGS),
            // One may well have room for all who wait.
            _ => 1,
        };
        let opening = self.connections.values().filter(|other| other.room == Room::Unknown);
        at_once.saturating_sub(opening.count())
    }

    fn update(&mut self, id: u64, change: impl FnOnce(&mut Connection)) {
        let Some(connection) = self.connections.get_mut(&id) else { return };
        change(connection);
        if connection.room == Room::Closing && connection.slots == 0 {
            self.connections.remove(&id);
        }
    }

    fn set_room(&mut self, id: u64, room: Room, protocol: Protocol) {
        self.last_opening = Some(Ok(protocol));
        self.update(id, |connection| {
            if connection.room != Room::Closing {
                connection.room = room;
            }
        });
    }

    fn ended(&mut self, id: u64, fault: &Fault) {
        if self.connections.remove(&id).is_some_and(|ended| ended.room == Room::Unknown) {
            self.last_opening = Some(Err(()));
            for waiter in self.waiting.drain(..) {
                _ = waiter.send(Err(fault.clone()));
            }
        }
    }

    /// Closes the connection if it has been unused for long enough, or says when to look again.
    fn close_if_idle(&mut self, id: u64, now: Instant) -> Option<Instant> {
        let connection = self.connections.get(&id)?;
        let is_last = matches!(connection.sender, Some(Sender::Http2(_)))
            && self.connections.iter().all(|(other, it)| *other == id || it.room == Room::Closing);
        let ends = connection.last_used + if is_last { LAST_LIFE } else { SPARE_LIFE };
        if connection.slots > 0 {
            return Some(now + SPARE_LIFE);
        }
        if now < ends {
            return Some(ends.min(now + SPARE_LIFE));
        }
        self.connections.remove(&id);
        None
    }
}

/// The task of one connection, from its opening to its end. The pool owns it.
struct Keeper {
    pool: Weak<Shared>,
    id: u64,
}

impl Keeper {
    async fn run(self, dial: Dial, gate: &'static Gate, turn: Turn) {
        let Err(fault) = self.serve(dial, gate, turn).await else {
            return self.change(|state| _ = state.connections.remove(&self.id));
        };
        self.change(|state| state.ended(self.id, &fault));
    }

    async fn serve(&self, dial: Dial, gate: &Gate, turn: Turn) -> Result<(), Fault> {
        let opening = async { timeout(DEAD_AFTER, dial()).await };
        let (io, protocol) = gate.pass(turn, opening).await.map_err(|_| silent(DEAD_AFTER))??;
        let report = move |room| self.change(|state| state.set_room(self.id, room, protocol));
        let traffic = match protocol {
            Protocol::Http1 => {
                let (sender, driver) = http1::start(io).boxed().await?;
                self.opened(Sender::Http1(sender));
                report(Room::Streams(1));
                driver.run().map(Ok).boxed()
            }
            Protocol::Http2 => {
                let (sender, driver) = http2::start(io).boxed().await?;
                self.opened(Sender::Http2(sender));
                driver.run(report).map(Err).boxed()
            }
        };
        tokio::select! {
            biased;
            ended = traffic => ended,
            () = self.until_idle() => Ok(()),
        }
    }

    fn opened(&self, sender: Sender) {
        self.change(|state| {
            state.update(self.id, |connection| {
                connection.sender = Some(sender);
                connection.last_used = Instant::now();
            });
        });
    }

    async fn until_idle(&self) {
        let mut next = Some(Instant::now() + SPARE_LIFE);
        while let Some(time) = next.take() {
            sleep_until(time).await;
            self.change(|state| next = state.close_if_idle(self.id, Instant::now()));
        }
    }

    fn change(&self, change: impl FnOnce(&mut State)) {
        if let Some(shared) = self.pool.upgrade() {
            Pool(shared).change(change);
        }
    }
}

impl Slot {
    pub fn protocol(&self) -> Protocol {
        match self.sender {
            Sender::Http1(_) => Protocol::Http1,
            Sender::Http2(_) => Protocol::Http2,
        }
    }

    pub async fn send(mut self, request: Request) -> Result<Response, Failure> {
        let sent = match self.sender.clone() {
            Sender::Http1(sender) => {
                // It is of no more use unless the reply is read to its end.
                self.leaves = Leaves::Closing;
                sender.send(request).await
            }
            Sender::Http2(sender) => sender.send(request).await,
        };
        Ok(sent?.map(|body| self.held_by(body)))
    }

    fn held_by(self, mut body: Chunks) -> Chunks {
        let mut held = Some(self);
        let chunks = futures::stream::poll_fn(move |context| {
            let next = ready!(body.poll_next_unpin(context));
            if !matches!(next, Some(Ok(_)))
                && let Some(mut slot) = held.take()
                && next.is_none()
            {
                slot.leaves = Leaves::Usable;
            }
            Poll::Ready(next)
        });
        chunks.boxed()
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.pool.change(|state| {
            state.update(self.id, |connection| {
                connection.slots -= 1;
                connection.last_used = Instant::now();
                if self.leaves == Leaves::Closing {
                    connection.room = Room::Closing;
                }
            });
        });
    }
}
