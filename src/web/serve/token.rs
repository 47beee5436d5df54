//! The secret that keeps the machine's other users out.

use std::env;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use crate::{cabinet::Home, refuse, runs::json_files};

const FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct AccessToken {
    token: String,
}

impl AccessToken {
    /// `COUNCIL_TOKEN`, or else this install's own, which is made when it is first wanted.
    pub fn find(home: &Home) -> Result<Self> {
        let given = env::var_os("COUNCIL_TOKEN").unwrap_or_default();
        let given = Self { token: given.to_string_lossy().trim().into() };
        if given.is_sound() {
            return Ok(given);
        } else if !given.token.is_empty() {
            refuse!("COUNCIL_TOKEN may hold only ASCII letters, digits and punctuation, since it is sent in a header");
        }
        let path = home.token();
        let saved = || {
            // Two servers that start together must end up with the same one.
            let lock = Home::open_lock(&path.with_extension("lock"))?;
            lock.lock()?;
            if let Some(saved) = json_files::read::<Self>(&path, FORMAT)? {
                ensure!(saved.is_sound(), "its token is empty or damaged");
                return Ok(saved);
            }
            let fresh = Self { token: random()? };
            json_files::write(&path, FORMAT, &fresh).map(|()| fresh)
        };
        saved().with_context(|| format!("cannot use {} (delete it, or set COUNCIL_TOKEN)", path.display()))
    }

    fn is_sound(&self) -> bool {
        !self.token.is_empty() && self.token.bytes().all(|byte| byte.is_ascii_graphic())
    }

    pub fn secret(&self) -> &str {
        &self.token
    }
}

pub fn random() -> Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes)?;
    Ok(hex::encode(bytes))
}

/// Takes the same time wherever they differ, and whatever their lengths.
pub fn same(given: &str, secret: &str) -> bool {
    Sha256::digest(given)[..].ct_eq(&Sha256::digest(secret)[..]).into()
}
