//! `[calendars]`, `[brief]` and `[weather]`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, bail, ensure};
use cos_engine::schedule::{Brief, brief};
use cos_tools::{Calendars, DavConfig, Location, OpenMeteo, WeatherConfig};
use serde::{Deserialize, de::IgnoredAny};

use super::{Config, Source, Wait, is_plain_name, secret::Secret};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"a table such as { path = "~/calendar.ics" }"#)]
pub(super) struct Calendar {
    path: Option<PathBuf>,
    url: Option<String>,
    url_env: Option<String>,
    url_file: Option<PathBuf>,
    url_command: Option<Vec<String>>,
    caldav: Option<String>,
    name: Option<String>,
    user: Option<String>,
    password_env: Option<String>,
    password_file: Option<PathBuf>,
    password_command: Option<Vec<String>>,
    /// Only here so that it can be refused with advice.
    password: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct BriefKeys {
    enabled: bool,
    time: Option<String>,
    days: Option<Vec<String>>,
    timezone: Option<String>,
    catch_up: Option<Wait>,
    model: String,
    sources: Option<Vec<brief::Source>>,
    skill: String,
    custom: String,
    closing: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Weather {
    url: Option<String>,
    latitude: Option<f64>,
    longitude: Option<f64>,
    place: String,
    fahrenheit: bool,
}

impl Config {
    /// Adds their addresses and passwords to `secrets`.
    pub fn calendars(&self, secrets: &mut Vec<String>) -> Result<Option<Calendars>> {
        let named = self.keys.calendars.iter().map(|(name, calendar)| {
            let location = calendar.get_ref().location(name, &self.source, secrets);
            let fault = |problem| self.source.fault(calendar.span(), format!("calendar {name}: {problem:#}"));
            Ok((name.clone(), location.map_err(fault)?))
        });
        let named = named.collect::<Result<Vec<_>>>()?;
        Ok(if named.is_empty() { None } else { Some(Calendars::new(named, self.time_zone()?)) })
    }

    /// A sentence for each secret of a calendar that is missing. It runs no command to find that out.
    pub fn missing_calendar_secrets(&self) -> impl Iterator<Item = String> {
        self.keys.calendars.iter().flat_map(move |(name, calendar)| {
            let quiet = calendar.get_ref().secrets().into_iter().filter(|it| it.command.is_none());
            quiet.filter_map(move |it| Some(format!("Calendar {name}: {:#}.", it.read(&self.source).err()?)))
        })
    }

    pub(super) fn calendar_secret_files(&self) -> impl Iterator<Item = &Path> {
        self.keys.calendars.values().flat_map(|it| it.get_ref().secrets()).filter_map(|place| place.file)
    }

    pub fn brief(&self) -> Result<Option<Brief>> {
        let Some(keys) = &self.keys.brief else { return Ok(None) };
        let fault = |problem| self.source.fault(keys.span(), format!("[brief]: {problem}"));
        keys.get_ref().brief().map(Some).map_err(fault)
    }

    pub fn weather(&self) -> Result<Option<OpenMeteo>> {
        let Some(keys) = &self.keys.weather else { return Ok(None) };
        let fault = |problem| self.source.fault(keys.span(), format!("[weather]: {problem}"));
        let Weather { url, latitude, longitude, place, fahrenheit } = keys.get_ref();
        let is_sound =
            |(latitude, longitude): &(f64, f64)| latitude.abs() <= 90.0 && longitude.abs() <= 180.0;
        let home = latitude.zip(*longitude).filter(is_sound);
        if home.is_none() && latitude.or(*longitude).is_some() {
            return Err(fault("give both latitude and longitude, in degrees"));
        }
        let url = Location::url(url.as_deref().unwrap_or(OpenMeteo::URL)).map_err(fault)?;
        Ok(Some(OpenMeteo::new(WeatherConfig {
            url,
            home,
            place: place.clone(),
            is_fahrenheit: *fahrenheit,
        })))
    }
}

impl Calendar {
    fn secrets(&self) -> [Secret<'_>; 2] {
        let places = [
            ("url", &self.url_env, &self.url_file, &self.url_command),
            ("password", &self.password_env, &self.password_file, &self.password_command),
        ];
        places.map(|(noun, variable, file, command)| Secret {
            noun,
            variable: variable.as_deref(),
            file: file.as_deref(),
            command: command.as_deref(),
        })
    }

    fn location(&self, name: &str, source: &Source, secrets: &mut Vec<String>) -> Result<Location> {
        let [address, password] = self.secrets();
        let places =
            address.places() + self.path.iter().len() + self.url.iter().len() + self.caldav.iter().len();
        ensure!(is_plain_name(name), "its name must be 1 to 32 letters, digits, _ and -");
        ensure!(places == 1, "give one of path, url, url_env, url_file, url_command and caldav");
        ensure!(
            self.password.is_none(),
            "keep the password out of this file: use password_env, password_file or password_command"
        );
        ensure!(
            password.places() == self.user.iter().len(),
            "give user together with one of password_env, password_file and password_command"
        );
        // A password manager that is locked at boot must not keep the server, and its reminders, from starting.
        let locked = |cause: Error| {
            let why = format!("{cause:#}. It is off until cos starts again");
            Ok(Location::Locked { why, is_dav: self.caldav.is_some() })
        };
        if let Some(caldav) = &self.caldav {
            let url = Location::url(caldav).map_err(Error::msg)?;
            ensure!(
                url.username().is_empty() && url.password().is_none(),
                "keep the login out of its address: use user and password_env"
            );
            let password = match password.read(source) {
                Ok(password) => password,
                Err(cause) => return locked(cause),
            };
            secrets.extend(password.clone());
            return Ok(Location::Dav(DavConfig {
                url,
                login: self.user.clone().zip(password),
                name: self.name.clone(),
            }));
        } else if self.user.is_some() || self.name.is_some() {
            bail!("user, password and name go only with caldav");
        } else if let Some(path) = &self.path {
            return Ok(Location::Path(source.resolve(path)?));
        }
        // Whoever has the address of a private calendar can read it.
        let address = match address.read(source) {
            Ok(secret) => self.url.clone().or(secret).context("its address is empty")?,
            Err(cause) => return locked(cause),
        };
        let url = Location::url(&address).map_err(Error::msg)?;
        secrets.push(address.trim().split_once("://").map_or(&*address, |(_, rest)| rest).into());
        Ok(Location::Feed(url))
    }
}

impl BriefKeys {
    fn brief(&self) -> Result<Brief> {
        let mut brief = Brief {
            enabled: self.enabled,
            zone: self.timezone.clone(),
            model: self.model.clone(),
            skill: self.skill.clone(),
            custom: self.custom.clone(),
            closing: self.closing.clone(),
            ..Brief::default()
        };
        self.time.iter().try_for_each(|time| brief.set_time(time))?;
        self.days.iter().try_for_each(|days| brief.set_days(days))?;
        self.catch_up.iter().for_each(|wait| brief.set_catch_up(wait.0));
        self.sources.iter().for_each(|sources| brief.sources.clone_from(sources));
        brief.terms()?;
        Ok(brief)
    }
}
