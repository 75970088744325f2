//! `cargo xtask dist`: the files of a release.

mod archive;
mod debian;
mod image;
mod names;
mod notices;

use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use lanyard_runtime::digest::Digest;
use lanyard_sandbox::node::image::libraries;
use lanyard_sandbox::{Exit, Folder, Program, program};

use self::names::stem;
pub use self::names::{REPOSITORY, VERSION};
use crate::{build, checkout, demo};

const CHECKSUMS: &str = "SHA256SUMS";

/// The arguments of `cargo xtask dist`.
#[derive(clap::Args)]
pub struct DistArgs {
    /// The folder to write to [default: target/dist]
    #[arg(long, value_name = "FOLDER")]
    out: Option<PathBuf>,
    /// The image's name. Its tag is the version
    #[arg(long, value_name = "NAME", default_value = REPOSITORY, value_parser = image::repository)]
    repository: String,
    /// Leave the image out, since that takes git and ssh from Debian or Ubuntu
    #[arg(long)]
    no_image: bool,
    /// Pack this binary instead of building a static one
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
}

/// The files of a release.
pub struct Release {
    archive: PathBuf,
    /// The packaged chart.
    pub chart: PathBuf,
    /// The image, as `docker save` would write it.
    pub image: Option<PathBuf>,
}

/// Builds and packs a release, and runs the demo with what its archive holds.
pub async fn run(args: DistArgs) -> Result<()> {
    let repository = (!args.no_image).then_some(args.repository.as_str());
    if repository.is_some() {
        // Before the long build.
        debian::check()?;
    }
    let is_given = args.binary.is_some();
    let binary = build::given_or(args.binary, build::release)?;
    if let Some(library) = libraries(&binary)?.first() {
        let flaw = format!("{} is not static: it needs {}", binary.display(), library.display());
        ensure!(is_given, "{flaw}; see that no setting of cargo's overrides the linker's flags");
        eprintln!("warning: {flaw}, so it may not run on another machine or in another image");
    }
    let out = path::absolute(args.out.unwrap_or_else(|| checkout::root().join("target/dist")))?;
    fs::create_dir_all(&out).with_context(|| format!("cannot create {}", out.display()))?;
    // Only a release that has passed has checksums.
    _ = fs::remove_file(out.join(CHECKSUMS));
    let release = Release::pack(&binary, repository, &out).await?;

    let elsewhere = Folder::new("unpacked")?;
    demo::show(&release.unpack(&elsewhere).await?, Default::default()).await?;

    let sums = release.checksums()?;
    fs::write(out.join(CHECKSUMS), &sums)?;
    print!("\nIn {}, with {CHECKSUMS}:\n{sums}", out.display());
    Ok(())
}

impl Release {
    /// Writes the files for `binary` into `out`. There is an image if it has a `repository`.
    pub async fn pack(binary: &Path, repository: Option<&str>, out: &Path) -> Result<Self> {
        let notices = notices::gather()?;
        let release = Self {
            archive: out.join(format!("{}.tar.gz", stem())),
            chart: package_chart(out).await?,
            image: repository.map(|_| out.join(format!("{}.image.tar", stem()))),
        };
        archive::pack(binary, &notices, &release.archive)?;
        if let Some((repository, file)) = repository.zip(release.image.as_deref()) {
            image::pack(binary, &notices, &format!("{repository}:{VERSION}"), file)?;
        }
        Ok(release)
    }

    /// Unpacks the archive into `folder` as a user would, and returns the path of its binary.
    pub async fn unpack(&self, folder: &Folder) -> Result<PathBuf> {
        archive::unpack(&self.archive, folder).await
    }

    /// In the format of `sha256sum`.
    fn checksums(&self) -> Result<String> {
        let line = |path: &PathBuf| {
            let name = path.file_name().unwrap_or_default().display();
            Ok(format!("{}  {name}\n", Digest::of(&fs::read(path)?).hex()))
        };
        [&self.archive, &self.chart].into_iter().chain(&self.image).map(line).collect()
    }
}

async fn package_chart(out: &Path) -> Result<PathBuf> {
    let home = Folder::new("helm")?;
    let mut helm = home.command(program(Program::Helm).await?);
    helm.arg("package").arg(checkout::root().join("charts/lanyard")).arg("--destination").arg(out);
    helm.args(["--version", VERSION, "--app-version", VERSION]);
    Exit::of(helm).await?.success().context("cannot package the chart")?;
    let chart = out.join(format!("lanyard-{VERSION}.tgz"));
    ensure!(chart.is_file(), "helm did not write {}", chart.display());
    Ok(chart)
}
