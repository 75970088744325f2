//! The `starlark` function.

mod library;
#[cfg(test)]
mod tests;
mod values;

use starlark::PrintHandler;
use starlark::environment::{Globals, LibraryExtension, Module};
use starlark::eval::Evaluator;
use starlark::syntax::{AstModule, Dialect};
use starlark::values::structs::AllocStruct;

use self::library::Library;
use crate::error::Error;
use crate::resource_list;
use crate::yaml::{self, Node};

/// Runs the script in a ResourceList's `functionConfig` on that list, and returns the result.
///
/// Nothing here bounds a script's time or memory, so call it in a process that has limits.
pub fn run_starlark(resource_list: &[u8]) -> Result<Vec<u8>, Error> {
    let list = resource_list::read(resource_list).map_err(|error| error.about("its input"))?;
    let dialect = Dialect {
        enable_top_level_stmt: true,
        enable_keyword_only_arguments: true,
        ..Dialect::Standard
    };
    let script =
        AstModule::parse("source", source(&list)?.to_owned(), &dialect).map_err(located)?;

    let module = Module::new();
    let shared = values::alloc(&list, module.heap());
    module.set("ctx", module.heap().alloc(AllocStruct([("resource_list", shared)])));
    let globals = Globals::extended_by(&[
        LibraryExtension::Print,
        LibraryExtension::SetType,
        LibraryExtension::StructType,
    ]);
    let mut evaluator = Evaluator::new(&module);
    // A collection would move the list from under `shared`.
    evaluator.disable_gc();
    evaluator.set_loader(&Library);
    evaluator.set_print_handler(&Silence);
    evaluator.eval_module(script, &globals).map_err(located)?;
    let list = values::read(shared).map_err(|error| error.about("ctx.resource_list"))?;
    Ok(yaml::emit(&list).into_bytes())
}

fn source(list: &Node) -> Result<&str, Error> {
    let source = match list.text_at(&["functionConfig", "kind"]) {
        Some("StarlarkRun") => list.text_at(&["functionConfig", "source"]),
        Some("ConfigMap") => list.text_at(&["functionConfig", "data", "source"]),
        _ => None,
    };
    source.filter(|text| !text.trim().is_empty()).ok_or_else(|| {
        Error::new("there is no script; give a StarlarkRun's source or a ConfigMap's data.source")
    })
}

fn located(error: starlark::Error) -> Error {
    let cause = Error::new(error.without_diagnostic());
    match error.span() {
        Some(at) => cause.about(format!("line {} of the script", at.resolve_span().begin.line + 1)),
        None => cause,
    }
}

struct Silence;

impl PrintHandler for Silence {
    fn println(&self, _: &str) -> starlark::Result<()> {
        Ok(())
    }
}
