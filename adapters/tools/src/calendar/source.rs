//! Where a calendar's files come from, and how long they are kept.

use std::{
    collections::HashMap,
    fs,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Instant, SystemTime},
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
    Feed(Arc<Http>, Url, tokio::sync::Mutex<Option<Fetched>>),
    Dav(Box<Dav>),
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
            Location::Feed(url) => Kind::Feed(http, url, Default::default()),
            Location::Dav(config) => Kind::Dav(Box::new(Dav::new(config, http))),
        };
        Self { name, kind }
    }

    pub fn dav(&self) -> Option<&Dav> {
        if let Kind::Dav(dav) = &self.kind { Some(dav) } else { None }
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
            Kind::Feed(http, url, kept) => {
                let link = Link { http: http.clone(), login: None };
                Ok(feed(&link, url, &mut *kept.lock().await, zone).await)
            }
            Kind::Dav(dav) => dav.sheets(period, zone).await,
        };
        sheets.unwrap_or_else(|cause| vec![Sheet::unread(None, cause).into()])
    }
}

/// When it cannot be fetched, the last good copy is given, and is said to be that.
async fn feed(link: &Link, url: &Url, kept: &mut Option<Fetched>, zone: TimeZone) -> Vec<Arc<Sheet>> {
    let age = |it: &Fetched| it.at.elapsed().max(it.time.duration_until(Timestamp::now()).unsigned_abs());
    if let Some(fresh) = kept.as_ref().filter(|it| age(it) < CALENDAR_FRESHNESS) {
        return vec![fresh.sheet.clone()];
    }
    let fetch = async {
        let (body, zone) = (link.send(Method::GET, url, &[], "").await?.body, zone.clone());
        Ok::<_, CalendarError>(spawn_blocking(move || Sheet::read(&body, None, &zone)).await?)
    };
    let sheet = Arc::new(fetch.await.unwrap_or_else(|cause| Sheet::unread(None, cause)));
    match (&sheet.gap, &*kept) {
        (Some(why), Some(old)) => {
            let time = zone.to_datetime(old.time).strftime("%Y-%m-%d %H:%M");
            return vec![
                Sheet::unread(None, format!("{why}. Its events are as of {time}")).into(),
                old.sheet.clone(),
            ];
        }
        (Some(_), None) => {}
        (None, _) => {
            *kept = Some(Fetched { sheet: sheet.clone(), at: Instant::now(), time: Timestamp::now() })
        }
    }
    vec![sheet]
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
