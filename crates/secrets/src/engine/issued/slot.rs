//! The handle of the task for one `issue` entry.

use std::sync::Arc;

use lanyard_runtime::{Task, spawn};
use lanyard_stores::IssueKind;
use tokio::sync::watch;

use super::context::Context;
use super::holding::Holding;
use super::keeper::Keeper;
use super::orders::{Duty, Orders, View};
use super::record::Record;
use super::record_file::RecordFile;
use super::rotated;
use crate::engine::budget::Charge;

pub struct Slot {
    pub owner_uid: String,
    kind: IssueKind,
    /// The name of its source, and its path there.
    place: (String, String),
    orders: watch::Sender<Orders>,
    view: watch::Receiver<View>,
    _task: Task,
}

type Channels = (watch::Receiver<Orders>, watch::Sender<View>);

impl Slot {
    /// For an entry that has no record.
    pub fn start(
        context: &Arc<Context>,
        kind: IssueKind,
        record: Record,
        charge: Charge,
        refresh: Option<String>,
    ) -> Self {
        Self::new(kind, record, (Duty::Supply, refresh), |record, (ordered, sender)| match kind {
            IssueKind::New => {
                let file = RecordFile::of(&context.operator, &record);
                spawn(Keeper::new(context, file, record, Some(charge)).run(ordered, sender))
            }
            IssueKind::Rotated => {
                let entry = (record.secret_owner(), record.item());
                spawn(rotated::follow(context.clone(), entry, (ordered, sender), charge))
            }
        })
    }

    /// For a record of an earlier term. Nothing is done about it until its owner is reconciled.
    pub fn resume(context: &Arc<Context>, file: RecordFile, record: Record) -> Self {
        Self::new(IssueKind::New, record, (Duty::Idle, None), |record, (ordered, sender)| {
            spawn(Keeper::new(context, file, record, None).run(ordered, sender))
        })
    }

    fn new(
        kind: IssueKind,
        record: Record,
        (duty, refresh): (Duty, Option<String>),
        run: impl FnOnce(Record, Channels) -> Task,
    ) -> Self {
        let (deletion_policy, secret) = (record.deletion_policy, record.secret.clone());
        let first = Orders { duty, everywhere: None, deletion_policy, secret, refresh };
        let ((orders, ordered), (sender, view)) =
            (watch::channel(first), watch::channel(View::default()));
        Self {
            owner_uid: record.owner_uid.clone(),
            kind,
            place: (record.source.name.clone(), record.request.path.clone()),
            orders,
            view,
            _task: run(record, (ordered, sender)),
        }
    }

    pub fn view(&self) -> View {
        self.view.borrow().clone()
    }

    pub fn orders(&self) -> Orders {
        self.orders.borrow().clone()
    }

    /// Wakes the task even with the same orders, since its source may have changed. Returns whether
    /// the slot is still needed.
    pub fn order(&self, orders: Orders) -> bool {
        let before = self.orders.borrow().duty;
        let is_wanted = orders.duty == Duty::Supply;
        if !before.is_final() {
            self.orders.send_replace(orders);
        }
        match self.kind {
            IssueKind::Rotated => is_wanted,
            IssueKind::New => is_wanted || before == Duty::Supply || !self.view.borrow().is_done,
        }
    }

    /// `entry` is the index of the entry that asks for it, if one still does.
    pub fn holding(&self, entry: Option<usize>) -> Holding {
        let (source, path) = self.place.clone();
        Holding { entry, kind: self.kind, source, path, view: self.view() }
    }
}
