//! The planner drives a model of a control plane through crashes, restarts and writes.
//!
//! The model's servers read files as the API server does, with no help from [`Layout`].

use proptest::prelude::*;
use proptest::sample::{Index, subsequence};
use proptest::test_runner::RngSeed;

use super::*;
use crate::file::Configuration;
use crate::fixture;

const SELECTORS: [&str; 7] =
    ["secrets", "configmaps", "deployments.apps", "*.", "*.apps", "*.batch", "*.*"];
const KEYS: [&str; 7] = ["-", "a", "a'", "b", "c", "K", "L"];
const RESOURCES: [(&str, &str); 7] = [
    ("", "secrets"),
    ("", "configmaps"),
    ("", "pods"),
    ("apps", "deployments"),
    ("apps", "daemonsets"),
    ("batch", "jobs"),
    ("example.com", "widgets"),
];

struct Model {
    /// Each server's file on disk, and the file that it has loaded.
    servers: Vec<[Configuration; 2]>,
    values: Vec<(Resource, Key)>,
}

#[derive(Clone, Debug)]
enum Event {
    /// The run does the next small part of its step, on some server or value.
    Advance(Index),
    Restart(Index),
    Write {
        server: Index,
        value: Index,
    },
    /// The run dies, and is started again.
    Crash,
}

#[derive(Clone, Debug)]
enum Command {
    Apply(Configuration),
    Prune,
}

fn keys_in(file: &Configuration, resource: &Resource) -> Vec<Key> {
    let names = [resource.to_string(), format!("*.{}", resource.group), "*.*".to_owned()];
    let listed = |name: &String| -> Vec<Key> {
        let entries = file.entries().iter();
        let named = entries
            .filter(|entry| entry.selectors.iter().any(|selector| selector.to_string() == *name));
        named.flat_map(|entry| entry.keys.clone()).collect()
    };
    names.iter().map(listed).find(|keys| !keys.is_empty()).unwrap_or(vec![Key::Identity])
}

impl Model {
    fn new(file: &Configuration, servers: usize) -> Self {
        let resources = RESOURCES.map(|(group, plural)| Resource::new(group, plural));
        let under_each_key = |resource: &Resource| {
            Vec::from_iter(keys_in(file, resource).into_iter().map(|key| (resource.clone(), key)))
        };
        Self {
            servers: vec![[file.clone(), file.clone()]; servers],
            values: resources.iter().flat_map(under_each_key).collect(),
        }
    }

    fn plan(&self, command: &Command) -> Result<Vec<Step>, PlanError> {
        let mut observed = Observed::default();
        for [disk, loaded] in &self.servers {
            observed.servers.push(Server { disk: Some(disk.into()), loaded: Some(loaded.into()) });
        }
        for (resource, key) in &self.values {
            let object = lanyard_runtime::Key::new("default", "any");
            observed.census.count(resource.clone(), key.label().into(), object);
        }
        match command {
            Command::Apply(file) => observed.converge(&file.into()),
            Command::Prune => observed.narrow(None),
        }
    }

    /// Does one part of `step`, or says that none is left.
    fn advance(&mut self, step: &Step, choice: &Index) -> bool {
        match step {
            Step::Load(_, layout) => {
                let behind = |files: &&mut [Configuration; 2]| {
                    files.iter().any(|file| Layout::from(file) != *layout)
                };
                let mut behind: Vec<_> = self.servers.iter_mut().filter(behind).collect();
                if behind.is_empty() {
                    return false;
                }
                let [disk, loaded] = &mut **choice.get_mut(&mut behind);
                if Layout::from(&*disk) == *layout {
                    *loaded = disk.clone();
                } else {
                    *disk = layout.compose().unwrap();
                }
                true
            }
            Step::Rewrite(_) => {
                let [_, loaded] = choice.get(&self.servers);
                let writer = |resource: &Resource| keys_in(loaded, resource).remove(0);
                let stale = self.values.iter_mut().find(|(resource, key)| *key != writer(resource));
                stale.map(|(resource, key)| *key = writer(resource)).is_some()
            }
        }
    }

    fn assert_safe(&self) {
        let files = || self.servers.iter().flatten();
        for (resource, stored) in &self.values {
            let written = files().map(|file| keys_in(file, resource).remove(0));
            for key in written.chain([stored.clone()]) {
                let read = files().all(|file| keys_in(file, resource).contains(&key));
                assert!(read, "a server cannot read {resource} under {}", key.label());
            }
        }
    }

    /// Runs `command` under `events`, and says whether it came to its end.
    fn run(&mut self, command: &Command, events: impl IntoIterator<Item = Event>) -> bool {
        let (mut step, mut begun) = (None, false);
        for event in events {
            match event {
                Event::Advance(choice) => match &step {
                    Some(current) if self.advance(current, &choice) => begun = true,
                    _ => match self.plan(command) {
                        Ok(steps) if steps.is_empty() => return true,
                        Ok(steps) => step = steps.into_iter().next(),
                        Err(refusal) => {
                            assert!(!begun, "refused after it had begun: {refusal}");
                            return false;
                        }
                    },
                },
                Event::Restart(server) => {
                    let [disk, loaded] = server.get_mut(&mut self.servers);
                    *loaded = disk.clone();
                }
                Event::Write { server, value } => {
                    let (resource, key) = value.get_mut(&mut self.values);
                    *key = keys_in(&server.get(&self.servers)[1], resource).remove(0);
                }
                Event::Crash => step = None,
            }
            self.assert_safe();
        }
        false
    }
}

fn file() -> impl Strategy<Value = Configuration> {
    let keys = subsequence(&KEYS[..], 1..=3).prop_shuffle();
    let entry = (subsequence(&SELECTORS[..], 1..=2), keys)
        .prop_map(|(selectors, keys)| format!("{}={}", selectors.join(","), keys.join(",")));
    prop::collection::vec(entry, 1..=3)
        .prop_filter_map("invalid", |entries| fixture::file(&entries.join(";")))
}

fn command() -> impl Strategy<Value = Command> {
    prop_oneof![2 => file().prop_map(Command::Apply), 1 => Just(Command::Prune)]
}

fn events() -> impl Strategy<Value = Vec<Event>> {
    let event = prop_oneof![
        6 => any::<Index>().prop_map(Event::Advance),
        1 => any::<Index>().prop_map(Event::Restart),
        2 => any::<(Index, Index)>().prop_map(|(server, value)| Event::Write { server, value }),
        1 => Just(Event::Crash),
    ];
    prop::collection::vec(event, 0..70)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(5),
        ..ProptestConfig::default()
    })]

    /// A command may be given up half way for another.
    #[test]
    fn every_server_can_always_read_everything(
        first in file(),
        servers in 1..=3_usize,
        runs in prop::collection::vec((command(), events()), 1..=4),
    ) {
        let mut model = Model::new(&first, servers);
        for (command, events) in runs {
            model.run(&command, events);
        }
    }

    #[test]
    fn a_run_that_is_not_refused_ends_at_the_goal(
        first in file(),
        goal in file(),
        servers in 1..=3_usize,
        trouble in events(),
        choice in any::<Index>(),
    ) {
        let mut model = Model::new(&first, servers);
        let apply = Command::Apply(goal.clone());
        prop_assume!(model.plan(&apply).is_ok());
        let calm = || std::iter::repeat_n(Event::Advance(choice), 100);
        prop_assert!(model.run(&apply, trouble.into_iter().chain(calm())));
        for (resource, key) in &model.values {
            prop_assert_eq!(key, &keys_in(&goal, resource)[0]);
        }
        prop_assert!(model.run(&Command::Prune, calm()));
        for file in model.servers.iter().flatten() {
            prop_assert_eq!(Layout::from(file), Layout::from(&goal).writers());
        }
    }

    #[test]
    fn whatever_a_file_means_can_be_written_again(file in file()) {
        let again = Layout::from(&file).compose().unwrap();
        for (group, plural) in RESOURCES {
            let resource = Resource::new(group, plural);
            let (ours, theirs) = (keys_in(&again, &resource), keys_in(&file, &resource));
            prop_assert_eq!(&ours[0], &theirs[0]);
            prop_assert!(ours.iter().all(|key| theirs.contains(key)));
            prop_assert!(theirs.iter().all(|key| ours.contains(key)));
        }
    }
}
