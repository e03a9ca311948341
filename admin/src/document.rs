//! What the operations of the OpenAPI document have in common.

use serde_json::{Value, json};
use utoipa::OpenApi as _;
use utoipa::openapi::OpenApi;
use web::Problem;

use crate::access::Role;
use crate::guard;

#[derive(utoipa::OpenApi)]
#[openapi(
    info(title = "SMSluice admin API", description = "Watch and steer a cluster, from any node."),
    components(schemas(Problem)),
    security(("token" = [])),
)]
struct Base;

pub fn base() -> OpenApi {
    web::with_bearer_token(Base::openapi())
}

/// Gives each operation a tag, its role, and the refusals that the guard adds to it.
pub fn complete(document: &OpenApi) -> Value {
    let mut document = json!(document);
    for (path, methods) in document["paths"].as_object_mut().into_iter().flatten() {
        for (method, operation) in methods.as_object_mut().into_iter().flatten() {
            let Ok(method) = method.to_uppercase().parse() else { continue };
            let (role, _) = guard::needs(&method, path);
            operation["tags"] = json!([path.split('/').find(|it| !["", "api"].contains(it))]);
            operation["x-role"] = json!(role);
            let forbidden = match role {
                Role::Admin => "The token is the read-only one, or another site's page sent this",
                Role::ReadOnly => "Another site's page sent this",
            };
            for (status, meaning) in [
                ("401", "The token is missing or wrong"),
                ("403", forbidden),
                ("default", "The request was refused or failed, and the problem says why"),
            ] {
                let schema = json!({ "schema": { "$ref": "#/components/schemas/Problem" } });
                let content = json!({ (Problem::CONTENT_TYPE): schema });
                operation["responses"][status] =
                    json!({ "description": meaning, "content": content });
            }
        }
    }
    document
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn every_operation_is_described_and_every_schema_that_it_names_is_there() {
        let document = complete(&crate::api().into_openapi());
        let mut ids = BTreeSet::new();
        for (path, methods) in document["paths"].as_object().unwrap() {
            for operation in methods.as_object().unwrap().values() {
                assert!(operation["summary"].is_string(), "{path}");
                assert!(ids.insert(operation["operationId"].to_string()), "{path}");
                let responses = operation["responses"].as_object().unwrap();
                assert!(responses.keys().any(|status| status.starts_with('2')), "{path}");
            }
        }
        for named in document.to_string().split("\"#/components/schemas/").skip(1) {
            let (name, _) = named.split_once('"').unwrap();
            assert!(document["components"]["schemas"][name].is_object(), "{name}");
        }
    }
}
