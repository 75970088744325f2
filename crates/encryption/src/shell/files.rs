//! Reading and replacing a host's files.

use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use lanyard_runtime::digest::Digest;
use zeroize::Zeroizing;

use super::script::operand;
use super::session::Shell;

/// Defines `present`. `test -e` alone is also false for a file in a folder that is closed to us.
pub(super) const PRESENT: &str = r#"export LC_ALL=C
present() {
  said=$(stat -L "$1" 2>&1) && return 0
  case $said in *"No such file or directory" | *"Not a directory") return 1 ;; esac
  echo "$said" >&2; exit 1
}"#;

/// The time is taken last, so that it is never older than the bytes.
const READ: &str = r#"present "$1" || exit $no
cat <"$1"; echo; stat -L -c '%Z %z' "$1""#;

const LIST: &str = r#"present "$1" || exit 0
ls "$1/." >/dev/null
for entry in "$1"/* "$1"/.[!.]* "$1"/..?*; do
  if [ -e "$entry" ] || [ -L "$entry" ]; then printf '%s\0' "${entry##*/}"; fi
done"#;

const EXISTS: &str = r#"present "$1" || exit $no"#;

const REMOVE: &str = r#"rm -f "$1""#;

/// Takes the path, the digest of the input, and what is expected there.
///
/// The lock on the folder makes the comparison and the rename one step among writers like this.
const WRITE: &str = r#"umask 077; target=$1; temporary=
if [ -L "$1" ]; then
  target=$(readlink -f "$1") || { echo "it is a link that leads nowhere" >&2; exit 1; }
fi
if [ -d "$target" ]; then echo "it is a folder" >&2; exit 1; fi
folder=${target%/*}/
mkdir -p "$folder"
trap '[ -z "$temporary" ] || rm -f "$temporary"' EXIT; trap 'exit 1' HUP INT PIPE TERM
temporary=$(mktemp "$folder.lanyard.XXXXXX")
cat >"$temporary"
sum=$(sha256sum <"$temporary")
[ "${sum%% *}" = "$2" ] || { echo "the contents did not arrive whole" >&2; exit 1; }
if present "$target"; then
  owner=$(stat -c %u:%g "$target")
  [ "$owner" = "$(stat -c %u:%g "$temporary")" ] || chown "$owner" "$temporary"
  case $(stat -c %A "$target") in ????r*) chmod 640 "$temporary" ;; esac
fi
sync "$temporary"
exec 9<"$folder"; flock 9 2>/dev/null || :
sum=absent
if [ "$3" != anything ] && present "$target"; then sum=$(sha256sum <"$target"); fi
[ "$3" = anything ] || [ "$3" = "${sum%% *}" ] || exit $no
mv -f "$temporary" "$target"; temporary=
sync "$folder""#;

/// What a file holds.
pub struct Contents {
    /// The whole contents, wiped when dropped, since they may hold keys.
    pub bytes: Zeroizing<Vec<u8>>,
    /// When it last changed (its ctime), in seconds since 1970 by the host's clock.
    pub changed: f64,
}

/// What must be at a path for a write to go ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Expect {
    /// A file or none.
    Anything,
    /// No file.
    Absent,
    /// A file with this digest.
    Digest(Digest),
}

impl Shell {
    /// Reads a file, following links. `None` means that it surely does not exist.
    pub async fn read(&self, path: &Path) -> Result<Option<Contents>> {
        let output = self.on_path("read", READ, path, &[], &[]).await?;
        let parse = |output| {
            Contents::parse(output)
                .with_context(|| format!("stat on {} gave no time; install coreutils", self.name))
        };
        output.map(parse).transpose()
    }

    /// The sorted names in a folder, hidden ones included. An absent folder has none.
    pub async fn list(&self, folder: &Path) -> Result<Vec<String>> {
        let output = self.on_path("list", LIST, folder, &[], &[]).await?.unwrap_or_default();
        let mut names: Vec<_> =
            String::from_utf8_lossy(&output).split_terminator('\0').map(str::to_owned).collect();
        names.sort();
        Ok(names)
    }

    /// Whether anything is at `path`, following links.
    pub async fn exists(&self, path: &Path) -> Result<bool> {
        Ok(self.on_path("look for", EXISTS, path, &[], &[]).await?.is_some())
    }

    /// Replaces a file, or a link's target, atomically and durably.
    ///
    /// The file gets mode 0600 and missing folders 0700. An existing file keeps its owner, its
    /// group, and the group's right to read it.
    pub async fn write(&self, path: &Path, bytes: &[u8], expect: Expect) -> Result<()> {
        let expected = match expect {
            Expect::Anything => "anything".to_owned(),
            Expect::Absent => "absent".to_owned(),
            Expect::Digest(digest) => digest.hex(),
        };
        let args = [&*Digest::of(bytes).hex(), &expected];
        ensure!(
            self.on_path("write", WRITE, path, &args, bytes).await?.is_some(),
            "{} on {} changed since it was read, and was left as it is; find out what else writes \
             it, and run this again",
            path.display(),
            self.name
        );
        Ok(())
    }

    /// Deletes a file, if it is there.
    pub async fn remove(&self, path: &Path) -> Result<()> {
        self.on_path("delete", REMOVE, path, &[], &[]).await.map(drop)
    }

    pub(super) async fn on_path(
        &self,
        verb: &str,
        body: &str,
        path: &Path,
        args: &[&str],
        input: &[u8],
    ) -> Result<Option<Zeroizing<Vec<u8>>>> {
        let operand = operand(path)?;
        self.ask(&format!("{PRESENT}\n{body}"), &[&[&*operand], args].concat(), input)
            .await
            .with_context(|| format!("cannot {verb} {} on {}", path.display(), self.name))
    }
}

impl Contents {
    /// Parses the bytes, then a line such as `1700000000 2023-11-14 22:13:20.25 +0000`.
    fn parse(mut bytes: Zeroizing<Vec<u8>>) -> Option<Self> {
        let end = bytes.strip_suffix(b"\n")?.iter().rposition(|&byte| byte == b'\n')?;
        let mut words = str::from_utf8(&bytes[end..]).ok()?.split_whitespace();
        let (seconds, time) = (words.next()?, words.nth(1)?);
        let fraction = time.split_once('.').map_or("0", |(_, fraction)| fraction);
        let changed = format!("{seconds}.{fraction}").parse().ok()?;
        bytes.truncate(end);
        Some(Self { bytes, changed })
    }
}

impl fmt::Debug for Contents {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Contents").field("changed", &self.changed).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shell::Privilege;

    #[tokio::test]
    async fn input_that_is_cut_short_never_lands() -> Result<()> {
        let (folder, shell) = (tempfile::tempdir()?, Shell::open(None, Privilege::Never).await?);
        let path = folder.path().join("file");
        std::fs::write(&path, "old")?;
        let args = [&*Digest::of(b"whole").hex(), "anything"];
        let error = shell.on_path("write", WRITE, &path, &args, b"who").await.unwrap_err();
        assert!(format!("{error:#}").contains("did not arrive whole"), "{error:#}");
        assert_eq!(std::fs::read(&path)?, b"old");
        assert_eq!(shell.list(folder.path()).await?, ["file"]);
        Ok(())
    }
}
