//! The declaration of one setting.

/// A setting whose value is a `T`.
#[derive(Debug)]
pub struct Setting<T> {
    /// All that does not depend on the type.
    pub flag: Flag,
    /// Reads one value. The error names the rule that was broken, and quotes nothing secret.
    pub(super) parse: fn(&str) -> Result<T, String>,
}

/// A [`Setting`] of any type.
pub trait Declared: Sync {
    /// How it is spelled and passed on.
    fn flag(&self) -> &Flag;

    /// Says why `text` is not a value of this setting.
    fn check(&self, text: &str) -> Result<(), String>;
}

/// How a setting is spelled on the command line and in the chart, and how it reaches the operator.
#[derive(Debug, PartialEq, Eq)]
pub struct Flag {
    /// The name without its dashes, such as `removal-delay`.
    pub name: &'static str,
    /// What it takes on the command line.
    pub form: Form,
    /// One or two sentences, with no full stop at the end.
    pub help: &'static str,
    /// The value that it has when it is left out.
    pub default: Option<&'static str>,
    /// What leaving it out means, if it has no default.
    pub when_unset: Option<&'static str>,
    /// How the operator's pod gets it.
    pub passing: Passing,
    /// The flag of `lanyard install` without which this one has no effect.
    pub needs: Option<&'static str>,
    /// Its value in the chart.
    pub chart: Option<ChartValue>,
    /// Whether the chart refuses an upgrade that returns it to its default, as a forgotten value does.
    /// That is for a setting whose default allows more, or deletes sooner.
    pub is_guarded: bool,
}

/// What a flag takes on the command line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// Nothing. Its value is `true` when it is given.
    Switch,
    /// One value, which the help calls by this name.
    One(&'static str),
    /// One of these words. The help calls it by this name.
    OneOf(&'static str, &'static [&'static str]),
    /// Items between commas. Giving the flag again adds to them.
    List,
    /// A value each time that it is given, which may hold commas.
    Repeated(&'static str),
}

/// How a setting gets from `lanyard install` or the chart to the operator's pod.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passing {
    /// As the same flag of `lanyard run`.
    Argument,
    /// Like an argument, and recorded in the [`Scope`](crate::Scope), so that RBAC can depend on it and
    /// every command knows it.
    Scope,
    /// In this environment variable, which `lanyard run` reads where the flag is left out.
    Variable(&'static str),
    /// It names a Secret or a ConfigMap, one key of which is mounted.
    File(&'static MountedFile),
    /// It shapes the installed objects, and `lanyard run` does not have it.
    InstallOnly,
    /// It is for `lanyard run` alone.
    RunOnly,
    /// It names a file of this machine, so `lanyard install` neither records it nor passes it on.
    LocalFile,
    /// It is a value of the chart, and no flag.
    ChartOnly,
}

/// One key of a Secret or a ConfigMap, mounted alone and read-only. The other keys stay out of the
/// pod, since a TLS Secret holds a private key too.
#[derive(Debug, PartialEq, Eq)]
pub struct MountedFile {
    /// The kind of object that holds it.
    pub source: VolumeSource,
    /// The volume's name, which also names its folder.
    pub volume: &'static str,
    /// The file's name, and the key that it comes from unless `key_flag` names another.
    pub name: &'static str,
    /// The flag that chooses the key.
    pub key_flag: Option<&'static Flag>,
    /// The flag of `lanyard run` that gets the file's path.
    pub path_flag: &'static Flag,
    /// The variable in which a Deployment may refer to the same key, in place of mounting it.
    pub variable: Option<&'static str>,
}

/// The kinds of object from which a file can be mounted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are Kubernetes' own kinds")]
pub enum VolumeSource {
    Secret,
    ConfigMap,
}

/// A setting's place in the chart's values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChartValue {
    /// With dots, such as `peering.keyType`.
    pub path: &'static str,
    /// Its JSON Schema, which may refer to the definitions in the chart's schema.
    pub schema: &'static str,
}

impl<T> Setting<T> {
    /// A setting that the pod gets as an argument.
    pub const fn new(
        name: &'static str,
        form: Form,
        help: &'static str,
        parse: fn(&str) -> Result<T, String>,
    ) -> Self {
        let default = if matches!(form, Form::Switch) { Some("false") } else { None };
        let passing = Passing::Argument;
        let flag = Flag {
            name,
            form,
            help,
            default,
            when_unset: None,
            passing,
            needs: None,
            chart: None,
            is_guarded: false,
        };
        Self { flag, parse }
    }

    /// Sets [`Flag::default`].
    pub const fn default(mut self, value: &'static str) -> Self {
        self.flag.default = Some(value);
        self
    }

    /// Sets [`Flag::when_unset`].
    pub const fn when_unset(mut self, meaning: &'static str) -> Self {
        self.flag.when_unset = Some(meaning);
        self
    }

    /// Sets [`Flag::passing`].
    pub const fn passing(mut self, passing: Passing) -> Self {
        self.flag.passing = passing;
        self
    }

    /// Sets [`Flag::needs`].
    pub const fn needs(mut self, other: &Flag) -> Self {
        self.flag.needs = Some(other.name);
        self
    }

    /// Sets [`Flag::is_guarded`].
    pub const fn guarded(mut self) -> Self {
        self.flag.is_guarded = true;
        self
    }

    /// Sets [`Flag::chart`].
    pub const fn in_chart(mut self, path: &'static str, schema: &'static str) -> Self {
        self.flag.chart = Some(ChartValue { path, schema });
        self
    }
}

impl<T> Declared for Setting<T> {
    fn flag(&self) -> &Flag {
        &self.flag
    }

    fn check(&self, text: &str) -> Result<(), String> {
        (self.parse)(text).map(drop)
    }
}

impl Flag {
    /// Whether `lanyard run` has this flag.
    pub fn is_for_run(&self) -> bool {
        !matches!(self.passing, Passing::File(_) | Passing::InstallOnly | Passing::ChartOnly)
    }

    /// Whether `lanyard install` and `lanyard manifests` have this flag.
    pub fn is_for_install(&self) -> bool {
        !matches!(self.passing, Passing::RunOnly | Passing::ChartOnly)
    }
}

impl MountedFile {
    /// The folder on which the volume is mounted.
    pub fn folder(&self) -> String {
        format!("/etc/lanyard/{}", self.volume)
    }

    /// Where the operator finds the file.
    pub fn path(&self) -> String {
        format!("{}/{}", self.folder(), self.name)
    }
}

impl ChartValue {
    /// The schema of a switch.
    pub const BOOLEAN: &str = r#"{"type": "boolean"}"#;
    /// The schema of a name such as a namespace has, or of none.
    pub const OPTIONAL_LABEL: &str =
        r##"{"anyOf": [{"const": ""}, {"$ref": "#/definitions/label"}]}"##;
    /// The schema of a name such as a Secret has, or of none.
    pub const OPTIONAL_NAME: &str =
        r##"{"anyOf": [{"const": ""}, {"$ref": "#/definitions/subdomain"}]}"##;
}

/// `--image`, without which there is no pod to pass a setting to.
pub static IMAGE: Setting<String> =
    Setting::new("image", Form::One("IMAGE"), "The operator's image", |text| {
        (!text.is_empty())
            .then(|| text.to_owned())
            .ok_or_else(|| "name an image, or leave the flag out".to_owned())
    })
    .when_unset("no Deployment, for running `lanyard run` yourself")
    .passing(Passing::InstallOnly);
