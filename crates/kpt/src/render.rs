//! Running the pipelines of a package and its subpackages.

mod exchange;
#[cfg(test)]
pub(crate) mod tests;

use self::exchange::Exchange;
use crate::error::Error;
use crate::functions::{self, Budget, Code, Config};
use crate::kptfile::{self, Function};
use crate::object::Object;
use crate::package::Package;
use crate::resource_list;
use crate::yaml::size::{self, TOO_MANY, VALUE_LIMIT};
use crate::yaml::{self, IfMissing, Node};

const TOP_DOWN: &str = "kpt.dev/bfs-rendering";

/// The functions that are not built in, or that are to be run in place of one that is.
pub trait Programs: Sync {
    /// Whether it can run `image`, which is as the Kptfile has it.
    fn has(&self, image: &str) -> bool;

    /// Gives `image` a ResourceList, and returns the one that it writes or why it failed.
    fn run(&self, image: &str, resource_list: &[u8]) -> Result<Vec<u8>, String>;
}

/// How a function is run.
enum Runner<'a> {
    Program(&'a dyn Programs, &'a str),
    BuiltIn(Code),
}

/// Renders `package` in place, subpackages first. If a function fails, nothing has changed.
///
/// Returns the functions that cannot be run here. Each ends its own pipeline, whose later functions
/// may depend on it.
pub fn render(package: &mut Package, programs: &dyn Programs) -> Result<Vec<String>, Error> {
    let parsed = package.parse()?;
    let mut objects = parsed.objects();
    let unavailable = run_pipelines(&mut objects, programs)?;
    *package = parsed.with(&objects)?;
    Ok(unavailable)
}

/// [`render`], for objects in memory.
pub fn run_pipelines(
    objects: &mut Vec<Object>,
    programs: &dyn Programs,
) -> Result<Vec<String>, Error> {
    let root = kptfile::root(objects)?;
    let top_down = root.meta("annotations", TOP_DOWN).is_some_and(|value| value == "true");
    let mut paths = Vec::from_iter(kptfiles(objects).map(|object| object.path.clone()));
    paths.dedup();
    paths.sort_by_key(|path| path.matches('/').count());
    if !top_down {
        paths.reverse();
    }

    let (mut unavailable, mut budget) = (Vec::new(), Budget::default());
    for path in paths {
        // A parent that went first may have deleted it.
        let Some(kptfile) = objects.iter().find(|object| object.path == path) else { continue };
        let folder = kptfile::folder_of(&path).unwrap_or_default();
        let mut is_blocked = false;
        for function in kptfile::pipeline(kptfile)? {
            let name = function.name();
            match Runner::of(&function, programs) {
                None => {
                    is_blocked = true;
                    if !unavailable.iter().any(|known| known == name) {
                        unavailable.push(name.to_owned());
                    }
                }
                Some(_) if is_blocked => {}
                Some(runner) => runner
                    .run(&function, folder, objects, &mut budget)
                    .map_err(|error| error.about(format!("{path}: {name}")))?,
            }
        }
    }
    Ok(unavailable)
}

/// Whether every function of every pipeline can be run here.
pub fn can_run(objects: &[Object], programs: &dyn Programs) -> Result<bool, Error> {
    let pipelines = kptfiles(objects).map(kptfile::pipeline).collect::<Result<Vec<_>, _>>()?;
    Ok(pipelines.iter().flatten().all(|function| Runner::of(function, programs).is_some()))
}

fn kptfiles(objects: &[Object]) -> impl Iterator<Item = &Object> {
    objects.iter().filter(|object| kptfile::is_at(&object.path))
}

impl<'a> Runner<'a> {
    /// There is none for an `exec`, which would be a package's own choice of program.
    fn of(function: &'a Function, programs: &'a dyn Programs) -> Option<Self> {
        let image = function.image.as_deref()?;
        if programs.has(image) {
            return Some(Self::Program(programs, image));
        }
        functions::built_in(image).map(Self::BuiltIn)
    }

    fn run(
        self,
        function: &Function,
        folder: &str,
        objects: &mut Vec<Object>,
        budget: &mut Budget,
    ) -> Result<(), Error> {
        let config = config(function, folder, objects)?;
        let takes = |object: &Object| object.path.starts_with(folder) && function.takes(object);
        match self {
            Self::BuiltIn(code) => {
                let mut copy = function.validates.then(|| objects.clone());
                let taken =
                    copy.as_mut().unwrap_or(objects).iter_mut().filter(|object| takes(object));
                code(&config, &mut Vec::from_iter(taken), budget)
            }
            Self::Program(programs, image) => {
                let exchange = Exchange::new(folder, objects, takes);
                let input = yaml::emit(&resource_list::new(exchange.items(), config.object()?));
                let output = programs.run(image, input.as_bytes()).map_err(Error::new)?;
                if function.validates && output.trim_ascii().is_empty() {
                    return Ok(());
                }
                let mut output =
                    resource_list::read(&output).map_err(|error| error.about("its output"))?;
                resource_list::check(&output)?;
                if function.validates {
                    return Ok(());
                }
                let items = output.field("items", IfMissing::Skip).map(Node::take_items);
                let mut returned = exchange.accept(items.unwrap_or_default())?;
                returned.sort_by_key(|(rank, _)| *rank);
                objects.retain(|object| !takes(object));
                objects.extend(returned.into_iter().map(|(_, object)| object));
                // Each function's output is within the limit, but those of several add up.
                let values = objects.iter().map(|object| size::measure(&object.root).0);
                if values.sum::<usize>() > VALUE_LIMIT {
                    return Err(Error::new(TOO_MANY));
                }
                objects.sort_by(|one, other| one.position().cmp(&other.position()));
                kptfile::root(objects).map(drop)
            }
        }
    }
}

/// From the objects as they are now, since an earlier function may have edited it.
fn config(function: &Function, folder: &str, objects: &[Object]) -> Result<Config, Error> {
    let Some(path) = &function.config_path else {
        return Ok(Config::Data(function.data.clone().unwrap_or_default()));
    };
    let path = format!("{folder}{}", path.trim_start_matches("./"));
    match &Vec::from_iter(objects.iter().filter(|object| object.path == path))[..] {
        [only] => Ok(Config::File(only.root.clone())),
        _ => Err(Error::new(format!("its configPath {path} must hold exactly one object"))),
    }
}
