//! The folder that holds everything, and the lock that gives it one writer.

use std::{
    env,
    fs::{self, File, TryLockError},
    net::SocketAddr,
    os::unix::fs::{FileExt, OpenOptionsExt, PermissionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result};
use cos_actors::{SystemClock, SystemEntropy};
use cos_engine::{
    endpoint::Token,
    ids::EndpointId,
    log::{At, Format, Layout, LogError, files},
};
use cos_replay::keep::{KeepError, Keeper, swap};

#[derive(Debug, Clone)]
pub struct Home {
    pub layout: Layout,
}

/// While it lives, no other process writes to the home.
pub struct Lock {
    file: File,
    path: PathBuf,
    kind: HolderKind,
}

/// While it lives, no process writes to the home. Several reviewers can each have one.
pub struct Pause {
    _file: Option<File>,
}

/// The process that has the lock, by what it has written into the lock's file.
#[derive(Debug, Clone, Copy, Default)]
pub struct Holder {
    pub kind: HolderKind,
    /// Absent until it serves, which some commands never do.
    pub address: Option<SocketAddr>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, strum::Display, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum HolderKind {
    Server,
    #[default]
    Command,
}

impl Home {
    pub fn locate() -> Result<Self> {
        let named = env::var_os("COS_HOME").filter(|name| !name.is_empty());
        let root = expand_tilde(Path::new(&named.unwrap_or("~/.cos".into())))?;
        Ok(Self { layout: Layout::new(std::path::absolute(root)?) })
    }

    pub fn root(&self) -> &Path {
        &self.layout.root
    }

    pub fn config(&self) -> PathBuf {
        self.root().join("config.toml")
    }

    pub fn default_notes(&self) -> PathBuf {
        self.root().join("notes")
    }

    pub fn tls(&self) -> PathBuf {
        self.root().join("tls")
    }

    pub fn keeper(&self) -> Result<Keeper> {
        let program = env::current_exe().context("cannot find cos's own program")?;
        Ok(Keeper {
            home: self.layout.clone(),
            clock: Arc::new(SystemClock),
            entropy: Arc::new(SystemEntropy),
            program,
        })
    }

    /// For a command that should not make a home where there is none.
    pub fn check_has_log(&self) -> Result<()> {
        let has_log =
            self.layout.log().exists() || self.layout.archive().exists() || swap::is_under_way(&self.layout);
        Ok(if has_log { Ok(()) } else { Err(KeepError::NoLog(self.root().to_owned())) }?)
    }

    /// Changes nothing if another process has the lock, or the home is in a format that is not ours.
    pub fn try_lock(&self, kind: HolderKind) -> Result<Result<Lock, Holder>> {
        if let Err(foreign @ LogError::UnknownFormat { .. }) = Format::read(&self.layout.format()) {
            return Err(foreign.into());
        }
        self.create()?;
        let path = self.root().join("lock");
        let file =
            File::options().write(true).create(true).truncate(false).mode(0o600).open(&path).at(&path)?;
        match file.try_lock() {
            Ok(()) => {
                let lock = Lock { file, path, kind };
                lock.announce(None)?;
                swap::settle(&self.layout)?;
                Ok(Ok(lock))
            }
            // A reviewer writes nothing into the file, so what it says may be a dead server's.
            Err(TryLockError::WouldBlock) => Ok(Err(self.try_pause()?.err().unwrap_or_default())),
            Err(TryLockError::Error(cause)) => Ok(Err(cause).at(&path)?),
        }
    }

    /// Keeps writers out, and changes nothing.
    pub fn try_pause(&self) -> Result<Result<Pause, Holder>> {
        let path = self.root().join("lock");
        let file = files::if_present(File::open(&path)).at(&path)?;
        match file.as_ref().map_or(Ok(()), File::try_lock_shared) {
            Ok(()) => Ok(Ok(Pause { _file: file })),
            Err(TryLockError::WouldBlock) => {
                let text = fs::read_to_string(&path).at(&path)?;
                let mut words = text.split_whitespace();
                let kind = words.next().and_then(|word| word.parse().ok()).unwrap_or_default();
                Ok(Err(Holder { kind, address: words.next().and_then(|word| word.parse().ok()) }))
            }
            Err(TryLockError::Error(cause)) => Ok(Err(cause).at(&path)?),
        }
    }

    pub fn mcp_login(&self, server: &str) -> PathBuf {
        self.root().join("logins").join(format!("{server}.json"))
    }

    pub fn mcp_tool_list(&self, server: &str) -> PathBuf {
        self.layout.cache().join("mcp").join(format!("{server}.json"))
    }

    pub fn token_file(&self, endpoint: &EndpointId) -> PathBuf {
        self.root().join("endpoints").join(format!("{endpoint}.token"))
    }

    pub fn save_token(&self, endpoint: &EndpointId, token: &Token) -> Result<PathBuf> {
        let path = self.token_file(endpoint);
        path.parent().map_or(Ok(()), files::create_folder)?;
        files::write_atomically(&path, token.0.as_bytes())?;
        Ok(path)
    }

    pub fn host_token(&self) -> Result<Option<Token>> {
        self.token(&EndpointId::HOST)
    }

    pub fn token(&self, endpoint: &EndpointId) -> Result<Option<Token>> {
        let path = self.token_file(endpoint);
        let text = files::if_present(fs::read_to_string(&path)).at(&path)?.unwrap_or_default();
        Ok(Some(Token(text.trim().into())).filter(|token| !token.0.is_empty()))
    }

    /// Deleting the file is how the host's token is changed.
    pub fn host_token_or_new(&self, _: &Lock) -> Result<Token> {
        if let Some(token) = self.host_token()? {
            return Ok(token);
        }
        let token = Token::generate(&SystemEntropy);
        self.save_token(&EndpointId::HOST, &token)?;
        Ok(token)
    }

    /// A folder made by hand for the configuration is closed to others too. One with other things in
    /// it may be shared, so it is left as it is; what cos puts there is private anyway.
    fn create(&self) -> Result<()> {
        files::create_folder(self.root())?;
        let mut entries = fs::read_dir(self.root()).at(self.root())?;
        if entries
            .all(|entry| entry.is_ok_and(|it| [self.config(), self.default_notes()].contains(&it.path())))
        {
            fs::set_permissions(self.root(), fs::Permissions::from_mode(0o700)).at(self.root())?;
        }
        Ok(())
    }
}

impl Lock {
    /// The line has a fixed length and is written in place, so this also works on a full disk.
    pub fn announce(&self, address: Option<SocketAddr>) -> Result<()> {
        let line = format!("{} {}", self.kind, address.map(|it| it.to_string()).unwrap_or_default());
        Ok(self.file.write_all_at(format!("{line:79}\n").as_bytes(), 0).at(&self.path)?)
    }
}

pub fn expand_tilde(path: &Path) -> Result<PathBuf> {
    let Ok(rest) = path.strip_prefix("~") else { return Ok(path.to_owned()) };
    Ok(env::home_dir().context("there is no home folder for `~` to stand for; set COS_HOME")?.join(rest))
}
