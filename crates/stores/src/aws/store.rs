//! The store of the service that a spec names.

use lanyard_api::lanyard::AwsService;

use super::parameter_store::ParameterStore;
use super::secrets_manager::SecretsManager;
use super::settings::Settings;
use super::wire::Wire;
use crate::cloud::{CloudStore, Setup};
use crate::store::Store;

pub fn open(settings: Settings, setup: Setup) -> Box<dyn Store> {
    match settings.service {
        AwsService::SecretsManager => {
            Box::new(CloudStore::new(setup, SecretsManager(Wire(settings))))
        }
        AwsService::ParameterStore => {
            Box::new(CloudStore::new(setup, ParameterStore(Wire(settings))))
        }
    }
}
