//! S3: a real server, and where credentials come from.

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::{ObjectStoreExt, aws::AmazonS3Builder, path::Path};

use super::{User, hides, relay::Relay, row, server::Server, tls_provider};
use crate::shop::service;

/// Uploads a file of one row for each of `ids`. The server makes the bucket with its first object.
fn upload(bucket: &str, ids: impl Iterator<Item = usize>) {
    let _ = tls_provider().install_default();
    let builder = AmazonS3Builder::new().with_endpoint(service("MERGELINE_TEST_S3")).with_allow_http(true);
    let builder = builder.with_access_key_id("test-key").with_secret_access_key("test-secret");
    let store = &builder.with_bucket_name(bucket).build().unwrap();
    let mut uploads = ids
        .map(|id| async move { store.put(&Path::parse(key(id)).unwrap(), row(id).into()).await.map(drop) });
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        uploads.next().unwrap().await.unwrap();
        stream::iter(uploads).buffer_unordered(8).try_collect::<()>().await.unwrap();
    });
}

fn key(id: usize) -> String {
    format!("受注 データ/注文 {id:04}+a#b%20.csv")
}

fn new_bucket() -> String {
    format!("bucket-{}", fastrand::u32(..))
}

#[test]
#[ignore = "needs scripts/services"]
fn a_folder_of_1200_objects_loads_once_and_then_only_what_is_new() {
    let (bucket, endpoint) = (new_bucket(), service("MERGELINE_TEST_S3"));
    upload(&bucket, 1..=1200);
    let relay = Relay::to(&endpoint);
    let user = User::of_s3(&relay.url);
    user.reads(&format!("path: 's3://{bucket}/受注 データ/注文 *.csv', only_new_files: true"));
    // Far fewer file handles than objects.
    let mut command = user.shop.command("sh");
    command.args(["-c", "ulimit -n 100 && exec \"$0\" run t.yaml", env!("CARGO_BIN_EXE_mergeline")]);
    let output = user.isolate(&mut command).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!((relay.downloads(), user.run(), relay.downloads()), (1200, 0, 0));

    upload(&bucket, 0..1);
    assert_eq!((user.run(), relay.downloads()), (1, 1));
    assert_eq!(user.shop.sql("SELECT count(*), count(DISTINCT id) FROM t"), "1201,1201");
    assert_eq!(
        user.shop.sql("SELECT path FROM t__files WHERE number = 2"),
        format!("s3://{bucket}/{}", key(0))
    );
}

#[test]
#[ignore = "needs scripts/services"]
fn wrong_keys_and_a_wrong_bucket_are_named() {
    let (bucket, mut user) = (new_bucket(), User::of_s3(&service("MERGELINE_TEST_S3")));
    upload(&bucket, 1..2);
    user.reads("path: s3://no-such-bucket/a.csv, only_new_files: true");
    user.attempt("run t.yaml").exits(1, &["NoSuchBucket", "name of the bucket"]);

    user.set("AWS_SECRET_ACCESS_KEY", "test-wrong").reads(&format!("path: 's3://{bucket}/**'"));
    hides(&user.attempt("run t.yaml").exits(1, &["SignatureDoesNotMatch", "check the credentials"]), "test-");
}

#[test]
fn with_an_endpoint_and_no_keys_nothing_is_searched_for() {
    let (server, metadata) = (Server::start(), Server::start());
    let user = User::new(&[("AWS_ENDPOINT_URL", &server.url), ("AWS_METADATA_ENDPOINT", &metadata.url)]);
    server.put("a.csv", row(1));
    assert_eq!(user.reads("path: 's3://b/*'").run(), 1);
    assert!(server.requests().iter().all(|request| !request.headers.contains_key("authorization")));
    assert!(metadata.requests().is_empty());
}

#[test]
fn a_profile_gives_static_keys_and_a_region_or_is_refused() {
    let server = Server::start();
    server.put("a.csv", row(1));
    let mut user = User::new(&[("AWS_ENDPOINT_URL", &server.url)]);
    user.reads("path: 's3://b/*'");
    let config =
        "[profile shop]\nregion = ap-northeast-1\ns3 =\n  region = no\n\n[profile sso]\nsso_session = x\n";
    let credentials = "[default]\naws_access_key_id=ONE\naws_secret_access_key=s\n\
                       [shop]\n# aws_access_key_id = OLD\naws_access_key_id = TWO\naws_secret_access_key = s\n";
    user.shop.write(".aws/config", config).write(".aws/credentials", credentials);
    for (profile, key, region) in [("", "ONE", "us-east-1"), ("shop", "TWO", "ap-northeast-1")] {
        user.set("AWS_PROFILE", profile).run();
        let signature = &server.requests()[0].headers["authorization"];
        assert!(
            signature.contains(&format!("Credential={key}/")) && signature.contains(region),
            "{signature}"
        );
    }
    user.set("AWS_PROFILE", "typo").attempt("run t.yaml").exits(2, &["no such profile"]);
    user.set("AWS_PROFILE", "sso").attempt("run t.yaml").exits(2, &["`sso_session`", "export-credentials"]);
    // What that hint does.
    assert_eq!(user.set("AWS_ACCESS_KEY_ID", "THREE").set("AWS_SECRET_ACCESS_KEY", "s").run(), 1);
}
