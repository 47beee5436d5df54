//! The folders whose files another program may name. The user gives them on the command line.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::{cabinet::Home, domain::Refusal};

pub struct SharedFolders {
    /// With no links in them.
    folders: Vec<PathBuf>,
    home: Home,
}

impl SharedFolders {
    pub fn new(home: &Home, folders: &[PathBuf]) -> Result<Self> {
        let real = |folder: &PathBuf| {
            let real = folder.canonicalize().and_then(|real| real.read_dir().map(|_| real));
            real.with_context(|| format!("cannot share the folder {}", folder.display())).map_err(Refusal::of)
        };
        Ok(Self { folders: folders.iter().map(real).collect::<Result<_>>()?, home: home.clone() })
    }

    pub fn paths(&self) -> &[PathBuf] {
        &self.folders
    }

    /// Whether it is a file or a folder that lies in a shared folder once its links are followed. The council's own
    /// state holds every matter and run, so it does not come along with a folder around it.
    pub fn allows(&self, path: &Path) -> bool {
        let Some(real) = path.canonicalize().ok().filter(|real| real.is_file() || real.is_dir()) else { return false };
        let mut state: Vec<_> = self.home.folders().iter().flat_map(|folder| folder.canonicalize()).collect();
        state.retain(|own| real.starts_with(own));
        self.folders.iter().any(|folder| real.starts_with(folder) && !state.iter().any(|own| own.starts_with(folder)))
    }
}
