//! A sandbox's files. The working folder, home and the temporary folders get an overlay in memory. `/dev` is replaced,
//! and all the rest is read-only.

use std::ffi::{CString, OsString};
use std::fs::{self, File, Permissions};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::{env, io};

use rustix::fs::{Mode, OFlags, open};
use rustix::mount::{
    MountFlags, MountPropagationFlags, mount, mount_bind, mount_bind_recursive, mount_change,
};

use super::{Context, sys};
use crate::PRIVATE_FOLDER;

/// A read-only mount does not stop a write to a device, so the sandbox has only these.
const DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
const LINKS: [(&str, &str); 5] = [
    ("/dev/fd", "/proc/self/fd"),
    ("/dev/stdin", "/proc/self/fd/0"),
    ("/dev/stdout", "/proc/self/fd/1"),
    ("/dev/stderr", "/proc/self/fd/2"),
    ("/dev/ptmx", "pts/ptmx"),
];
/// In a folder that cannot be overlaid whole, a larger file is read-only, since copying it would slow every run.
const MAX_COPIED_BYTES: u64 = 16 << 20;

/// A handle to a file or folder of the real machine, which still works after something has been mounted over
/// its path.
struct Original(OwnedFd);

impl Original {
    fn open(path: impl AsRef<Path>) -> io::Result<Self> {
        Ok(Self(open(path.as_ref(), OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?))
    }

    fn path(&self) -> PathBuf {
        format!("/proc/self/fd/{}", self.0.as_raw_fd()).into()
    }
}

/// Sets up the files of the mount namespace that this process is in.
pub(super) fn set_up() -> io::Result<()> {
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC)
        .context("making mounts private")?;
    sys::make_read_only(c"/").context("making the files read-only")?;
    let mut overlays = Overlays { mount_points: mount_points()?, count: 0 };
    let folders = writable_folders()?;
    let originals: Vec<Original> = folders.iter().map(Original::open).collect::<io::Result<_>>()?;
    replace_dev().context("replacing /dev")?;
    for (folder, original) in folders.iter().zip(&originals) {
        // It is missing only if it was in /dev/shm.
        fs::create_dir_all(folder)?;
        overlays
            .overlay(folder, &original.path())
            .context(format_args!("overlaying {}", folder.display()))?;
    }
    let hostname = rustix::system::uname().nodename().to_string_lossy().into_owned();
    replace_file("/etc/hosts", &format!("127.0.0.1 localhost {hostname}\n"))?;
    replace_file("/etc/resolv.conf", "nameserver 127.0.0.1\n")
}

/// The folders that get an overlay, with each parent before the folders in it.
fn writable_folders() -> io::Result<Vec<PathBuf>> {
    let mut wanted = vec![env::current_dir()?, env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
    wanted.extend(env::home_dir());
    let mut folders: Vec<PathBuf> = wanted.iter().filter_map(|folder| folder.canonicalize().ok()).collect();
    // A mount over the root would not be seen by any process.
    folders.retain(|folder| folder.is_dir() && folder.parent().is_some());
    folders.sort();
    folders.dedup();
    Ok(folders)
}

fn mount_points() -> io::Result<Vec<PathBuf>> {
    let table = fs::read("/proc/self/mountinfo")?;
    let lines = table.split(|byte| *byte == b'\n');
    Ok(lines.filter_map(|line| line.split(|byte| *byte == b' ').nth(4)).map(unescaped).collect())
}

/// Decodes the octal escapes of the mount table, which writes a space as `\040`.
fn unescaped(field: &[u8]) -> PathBuf {
    let mut path = Vec::new();
    let mut rest = field;
    loop {
        let (byte, after) = match rest {
            [b'\\', a, b, c, after @ ..] => ((a & 3) << 6 | (b & 7) << 3 | (c & 7), after),
            [byte, after @ ..] => (*byte, after),
            [] => return OsString::from_vec(path).into(),
        };
        path.push(byte);
        rest = after;
    }
}

/// Mounts a new `/dev` in memory. It also holds everything that the overlays store.
fn replace_dev() -> io::Result<()> {
    let devices: Vec<Original> = DEVICES.iter().map(Original::open).collect::<io::Result<_>>()?;
    mount("tmpfs", "/dev", "tmpfs", MountFlags::NOSUID, c"mode=755")?;
    for (path, device) in DEVICES.iter().zip(&devices) {
        File::create(path)?;
        mount_bind(device.path(), *path)?;
    }
    for (link, target) in LINKS {
        symlink(target, link)?;
    }
    for folder in ["/dev/pts", "/dev/shm", PRIVATE_FOLDER] {
        fs::create_dir(folder)?;
    }
    fs::set_permissions("/dev/shm", Permissions::from_mode(0o1777))?;
    Ok(mount("devpts", "/dev/pts", "devpts", MountFlags::NOSUID, c"ptmxmode=666")?)
}

/// Mounts a file that holds `text` over `path`. If there is no such file, the C library's defaults work just
/// as well.
fn replace_file(path: &str, text: &str) -> io::Result<()> {
    if !Path::new(path).exists() {
        return Ok(());
    }
    let ours = format!("{PRIVATE_FOLDER}/{}", path.replace('/', "_"));
    fs::write(&ours, text)?;
    mount_bind(ours, path).context(format_args!("replacing {path}"))
}

/// Mounts overlays, each of which keeps its changes in a folder of its own in memory.
struct Overlays {
    mount_points: Vec<PathBuf>,
    count: usize,
}

impl Overlays {
    /// Makes `folder` writable, starting with the content of `original`.
    fn overlay(&mut self, folder: &Path, original: &Path) -> io::Result<()> {
        self.count += 1;
        let upper = format!("{PRIVATE_FOLDER}/upper-{}", self.count);
        fs::create_dir(&upper)?;
        fs::set_permissions(&upper, fs::metadata(original)?.permissions())?;
        // Without root, a folder that has mounts beneath it cannot be overlaid whole.
        if self.mount_points.iter().any(|point| point != folder && point.starts_with(folder)) {
            mount_bind(upper, folder)?;
            return self.fill(folder, original);
        }
        let work = format!("{PRIVATE_FOLDER}/work-{}", self.count);
        fs::create_dir(&work)?;
        let options = format!("userxattr,lowerdir={},upperdir={upper},workdir={work}", original.display());
        Ok(mount("overlay", folder, "overlay", MountFlags::empty(), CString::new(options)?.as_c_str())?)
    }

    /// Fills the empty `folder` with the entries of `original`, one by one.
    fn fill(&mut self, folder: &Path, original: &Path) -> io::Result<()> {
        for entry in fs::read_dir(original)? {
            let entry = entry?;
            let copy = folder.join(entry.file_name());
            // An entry that has just gone, or that this user may not read, is left out.
            let Ok(metadata) = fs::symlink_metadata(entry.path()) else { continue };
            if metadata.is_symlink() {
                symlink(fs::read_link(entry.path())?, copy)?;
                continue;
            }
            let Ok(source) = Original::open(entry.path()) else { continue };
            let is_writable = if metadata.is_dir() {
                fs::create_dir(&copy)?;
                self.overlay(&copy, &source.path()).is_ok()
            } else if metadata.is_file() {
                File::create(&copy)?;
                metadata.len() <= MAX_COPIED_BYTES && fs::copy(source.path(), &copy).is_ok()
            } else {
                continue;
            };
            if !is_writable {
                mount_bind_recursive(source.path(), &copy)?;
            }
        }
        Ok(())
    }
}
