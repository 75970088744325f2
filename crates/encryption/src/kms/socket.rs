//! The Unix socket, whose permissions are all that guards the key.

use std::fs::{self, DirBuilder, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use tokio::net::{UnixListener, UnixSocket, UnixStream};

/// A listening socket that only its owner can use. Its file goes when it is dropped.
pub struct Socket {
    listener: UnixListener,
    path: PathBuf,
    inode: u64,
}

/// The file that `unix:///path` or a plain path names.
pub fn socket_path(text: &str) -> Result<PathBuf, &'static str> {
    let path = match text.strip_prefix("unix://") {
        Some(path) if path.starts_with('/') => path,
        None if !text.is_empty() && !text.contains("://") && !text.starts_with("unix:") => text,
        _ => return Err("write it as unix:///run/lanyard-kms/kms.sock, or as a path"),
    };
    // This is how the API server spells one.
    if path.trim_start_matches('/').starts_with('@') {
        return Err("an abstract socket has no permissions; use a file");
    }
    Ok(path.into())
}

impl Socket {
    /// Listens at `path`, in place of a socket that nobody answers on.
    pub async fn bind(path: &Path) -> Result<Self> {
        Self::open(path).await.with_context(|| format!("cannot listen on {}", path.display()))
    }

    async fn open(path: &Path) -> Result<Self> {
        if let Some(folder) = path.parent() {
            DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        }
        remove_stale(path).await?;
        let socket = UnixSocket::new_stream()?;
        socket.bind(path)?;
        // Nobody can connect before `listen`, so the socket is never open to others.
        fs::set_permissions(path, Permissions::from_mode(0o600))?;
        let inode = fs::symlink_metadata(path)?.ino();
        Ok(Self { listener: socket.listen(128)?, path: path.to_owned(), inode })
    }

    pub(super) async fn accept(&self) -> io::Result<UnixStream> {
        Ok(self.listener.accept().await?.0)
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // The name may have passed to a successor.
        if fs::symlink_metadata(&self.path).is_ok_and(|found| found.ino() == self.inode) {
            _ = fs::remove_file(&self.path);
        }
    }
}

async fn remove_stale(path: &Path) -> Result<()> {
    let found = match fs::symlink_metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        other => other?,
    };
    ensure!(found.file_type().is_socket(), "it exists and is not a socket; choose another path");
    match UnixStream::connect(path).await {
        Ok(_) => bail!("another process answers there; stop it or choose another path"),
        Err(error) if error.kind() == ErrorKind::ConnectionRefused => Ok(fs::remove_file(path)?),
        Err(error) => Err(error).context("cannot tell whether it is in use"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_or_a_path_names_a_file() {
        for (text, path) in [("unix:///run/a", "/run/a"), ("/run/a", "/run/a"), ("a", "a")] {
            assert_eq!(socket_path(text), Ok(path.into()));
        }
        for text in ["", "unix://run/a", "unix:/run/a", "tcp://a:1", "unix:///@a", "@a"] {
            assert!(socket_path(text).is_err(), "{text}");
        }
    }

    #[tokio::test]
    async fn only_a_stale_socket_is_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name| folder.path().join(name);
        drop(UnixListener::bind(path("stale")).unwrap());
        let _live = UnixListener::bind(path("live")).unwrap();
        fs::write(path("file"), "kept").unwrap();
        std::os::unix::fs::symlink(path("stale"), path("link")).unwrap();
        for (name, why) in [("live", "answers"), ("file", "not a socket"), ("link", "not a socket")]
        {
            let error = Socket::bind(&path(name)).await.err().unwrap();
            assert!(format!("{error:#}").contains(why), "{name}: {error:#}");
            assert!(path(name).exists());
        }
        for name in ["stale", "new/folder/socket"] {
            let socket = Socket::bind(&path(name)).await.unwrap();
            assert_eq!(fs::metadata(path(name)).unwrap().mode() & 0o777, 0o600);
            drop(socket);
            assert!(!path(name).exists());
        }
    }

    #[tokio::test]
    async fn a_successors_socket_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("socket");
        let first = Socket::bind(&path).await.unwrap();
        fs::remove_file(&path).unwrap();
        let _second = Socket::bind(&path).await.unwrap();
        drop(first);
        assert!(path.exists());
    }
}
