//! Where a calendar's files come from, and how long they are kept.

use std::{
    collections::HashMap,
    fs,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use jiff::{Timestamp, tz::TimeZone};
use parking_lot::Mutex;
use reqwest::Method;
use tokio::task::spawn_blocking;
use url::Url;

use super::{
    dav::{Dav, DavConfig, Link},
    error::CalendarError,
    event::Sheet,
};
use crate::{
    limits::{CALENDAR_BYTES, CALENDAR_FILES, CALENDAR_FRESHNESS, CALENDAR_NESTING},
    web::Http,
};

pub enum Location {
    /// An ICS file, or a folder of them.
    Path(PathBuf),
    Feed(Url),
    Dav(DavConfig),
    /// Its address or password could not be had.
    Locked {
        why: String,
        is_dav: bool,
    },
}

impl Location {
    /// The error does not repeat the address.
    pub fn url(address: &str) -> Result<Url, &'static str> {
        let address = match address.trim().split_once("://") {
            Some((scheme, rest)) if scheme.to_ascii_lowercase().starts_with("webcal") => {
                format!("https://{rest}")
            }
            _ => address.trim().into(),
        };
        let url = Url::parse(&address).ok().filter(|it| ["http", "https"].contains(&it.scheme()));
        url.ok_or("its address has to start with https://, http:// or webcal://")
    }
}

pub struct Source {
    pub name: String,
    kind: Kind,
}

enum Kind {
    Files(PathBuf, Arc<Mutex<Shelf>>),
    Feed(Arc<Feed>),
    Dav(Box<Dav>),
    Locked { why: String, is_dav: bool },
}

struct Feed {
    link: Link,
    url: Url,
    fetching: Arc<tokio::sync::Mutex<()>>,
    kept: Mutex<Option<Fetched>>,
}

/// Each file as it was when it had that size and time.
type Shelf = HashMap<PathBuf, ((u64, SystemTime), Arc<Sheet>)>;

struct Fetched {
    sheet: Arc<Sheet>,
    at: Instant,
    /// The other clock stands still while the machine sleeps.
    time: Timestamp,
}

impl Source {
    pub fn new(name: String, location: Location, http: Arc<Http>) -> Self {
        let kind = match location {
            Location::Path(path) => Kind::Files(path, Arc::default()),
            Location::Feed(url) => {
                let (link, fetching, kept) = (Link { http, login: None }, Arc::default(), Mutex::default());
                Kind::Feed(Arc::new(Feed { link, url, fetching, kept }))
            }
            Location::Locked { why, is_dav } => Kind::Locked { why, is_dav },
            Location::Dav(config) => Kind::Dav(Box::new(Dav::new(config, http))),
        };
        Self { name, kind }
    }

    pub fn dav(&self) -> Option<&Dav> {
        if let Kind::Dav(dav) = &self.kind { Some(dav) } else { None }
    }

    /// Why it is locked, if it is.
    pub fn lock(&self) -> Option<&str> {
        if let Kind::Locked { why, .. } = &self.kind { Some(why) } else { None }
    }

    pub fn is_locked_dav(&self) -> bool {
        matches!(self.kind, Kind::Locked { is_dav: true, .. })
    }

    /// What there is to give when a read is still under way.
    pub fn meanwhile(&self, waited: Duration, zone: &TimeZone) -> Vec<Arc<Sheet>> {
        let why = format!("it could not be read within {waited:?}");
        match &self.kind {
            Kind::Feed(feed) if let Some(copy) = feed.last_copy(&why, zone) => copy,
            _ => vec![Sheet::unread(None, why).into()],
        }
    }

    /// Whatever cannot be read is a sheet with a gap.
    pub async fn read(&self, period: &Range<Timestamp>, zone: &TimeZone) -> Vec<Arc<Sheet>> {
        let zone = zone.clone();
        let sheets = match &self.kind {
            Kind::Files(path, shelf) => {
                let (path, shelf) = (path.clone(), shelf.clone());
                spawn_blocking(move || files(&path, &mut shelf.lock(), &zone))
                    .await
                    .map_err(CalendarError::from)
            }
            Kind::Feed(feed) => feed.clone().read(zone).await,
            Kind::Locked { why, .. } => Ok(vec![Sheet::unread(None, why).into()]),
            Kind::Dav(dav) => dav.sheets(period, zone).await,
        };
        sheets.unwrap_or_else(|cause| vec![Sheet::unread(None, cause).into()])
    }
}

impl Feed {
    /// A fetch goes on if its caller gives up, so that the next one finds a copy.
    async fn read(self: Arc<Self>, zone: TimeZone) -> Result<Vec<Arc<Sheet>>, CalendarError> {
        let fetching = self.fetching.clone().lock_owned().await;
        if let Some(sheet) = self.fresh_copy() {
            return Ok(vec![sheet]);
        }
        let fetch = tokio::spawn(async move {
            let _fetching = fetching;
            self.fetch(zone).await
        });
        Ok(fetch.await?)
    }

    async fn fetch(&self, zone: TimeZone) -> Vec<Arc<Sheet>> {
        let fetch = async {
            let (body, zone) = (self.link.send(Method::GET, &self.url, &[], "").await?.body, zone.clone());
            Ok::<_, CalendarError>(spawn_blocking(move || Sheet::read(&body, None, &zone)).await?)
        };
        let sheet = Arc::new(fetch.await.unwrap_or_else(|cause| Sheet::unread(None, cause)));
        if sheet.gap.is_none() {
            *self.kept.lock() =
                Some(Fetched { sheet: sheet.clone(), at: Instant::now(), time: Timestamp::now() });
        }
        sheet.gap.as_ref().and_then(|why| self.last_copy(why, &zone)).unwrap_or_else(|| vec![sheet])
    }

    fn fresh_copy(&self) -> Option<Arc<Sheet>> {
        let age = |it: &Fetched| it.at.elapsed().max(it.time.duration_until(Timestamp::now()).unsigned_abs());
        self.kept.lock().as_ref().filter(|it| age(it) < CALENDAR_FRESHNESS).map(|it| it.sheet.clone())
    }

    /// With a gap that says how old it is, and why there is no newer one.
    fn last_copy(&self, why: &str, zone: &TimeZone) -> Option<Vec<Arc<Sheet>>> {
        self.kept.lock().as_ref().map(|old| {
            let time = zone.to_datetime(old.time).strftime("%Y-%m-%d %H:%M");
            vec![Sheet::unread(None, format!("{why}. Its events are as of {time}")).into(), old.sheet.clone()]
        })
    }
}

fn files(root: &Path, shelf: &mut Shelf, zone: &TimeZone) -> Vec<Arc<Sheet>> {
    let (mut old, mut sheets, mut ahead, mut visited) =
        (std::mem::take(shelf), Vec::new(), vec![(root.to_owned(), 0)], 0);
    while let Some((path, depth)) = ahead.pop() {
        let name =
            if depth == 0 { &path } else { path.strip_prefix(root).unwrap_or(&path) }.display().to_string();
        let mut visit = || {
            let metadata = fs::metadata(&path)?;
            if metadata.is_dir() {
                let mut inside =
                    fs::read_dir(&path)?.map(|it| Ok(it?.path())).collect::<std::io::Result<Vec<_>>>()?;
                inside.retain(|it| is_wanted(it) && depth < CALENDAR_NESTING);
                inside.sort();
                ahead.extend(inside.into_iter().rev().map(|it| (it, depth + 1)));
                return Ok(None);
            } else if !metadata.is_file() {
                return Err(std::io::Error::other("it is not a plain file").into());
            } else if metadata.len() > CALENDAR_BYTES as u64 {
                return Err(CalendarError::TooLarge);
            }
            let version = (metadata.len(), metadata.modified()?);
            let sheet = match old.remove(&path).filter(|(kept, _)| *kept == version) {
                Some((_, sheet)) => sheet,
                None => Sheet::read(&fs::read(&path)?, Some(&name), zone).into(),
            };
            shelf.insert(path.clone(), (version, sheet.clone()));
            Ok(Some(sheet))
        };
        sheets.extend(visit().unwrap_or_else(|cause| Some(Sheet::unread(Some(&name), cause).into())));
        visited += 1;
        if visited > CALENDAR_FILES {
            sheets
                .push(Sheet::unread(None, format!("only its first {CALENDAR_FILES} files are read")).into());
            break;
        }
    }
    if sheets.is_empty() {
        sheets.push(Sheet::unread(None, format!("{} has no .ics file", root.display())).into());
    }
    sheets
}

fn is_wanted(path: &Path) -> bool {
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    !is_hidden && (path.extension().is_some_and(|it| it.eq_ignore_ascii_case("ics")) || path.is_dir())
}
