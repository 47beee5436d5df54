//! Who may use the server, and how much.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::json;

use super::{Served, scripted, single};
use crate::{openai::Script, support::User};

#[test]
fn nothing_is_read_or_started_without_the_token() {
    let (served, _models) = scripted([], "");
    let host = format!("Host: {}", served.host);
    for request in ["GET /", "GET /runs", "GET /memory/live", "GET /api/runs", "POST /api/runs", "GET /v1/models"] {
        for credential in ["Accept: */*", "Authorization: Bearer wrong", "Authorization: Bearer "] {
            served.raw(request, &[&host, credential], b"").expect(401, &["token"]);
        }
    }
    served.raw("GET /?token=wrong", &[&host], b"").expect(401, &["Sign in"]);
    served.raw(&format!("GET /api/runs?token={}", served.token), &[&host], b"").expect(401, &[]);
    served.raw("GET /assets/serve.css", &[&host], b"").expect(200, &[]);
}

/// A cookie would also go to whoever serves on another port of this machine.
#[test]
fn the_link_leads_to_a_secret_address_that_no_stranger_is_shown() {
    let (served, _models) = scripted([], "");
    let host = format!("Host: {}", served.host);
    let visit = |request: &str| served.raw(request, &[&host], b"");
    let signed_in = visit(&format!("GET /?token={}", served.token));
    assert!(signed_in.status == 303 && !signed_in.head.contains("cookie"), "{}", signed_in.head);
    assert!(!signed_in.head.contains(&served.token));
    let root = signed_in.head.lines().find_map(|line| line.strip_prefix("location: ")?.strip_suffix('/')).unwrap();

    for path in ["", "/", "/runs?search=lease", "/pairs", "/cabinet"] {
        let page = visit(&format!("GET {root}{path}"));
        assert!(page.head.contains("content-security-policy: default-src 'none'; script-src 'self';"));
        assert!(page.head.contains("referrer-policy: same-origin"));
        page.expect(200, &[root]);
    }
    visit(&format!("GET {root}/runs/absent")).expect(404, &[&root[1..]]);
    visit(&format!("DELETE {root}/api/memory")).expect(202, &[]);

    let (short, long) = (format!("{}/runs", &root[..root.len() - 1]), format!("{root}0/runs"));
    for (path, status) in [("/", 401), (&short, 401), (&long, 401), ("/assets/absent", 404), ("/assets/a/b", 404)] {
        assert!(!visit(&format!("GET {path}")).expect(status, &[]).contains(&root[1..]), "{path}");
    }
}

#[test]
fn a_bookmark_leads_to_its_page_after_a_restart_and_its_old_secret_admits_nobody() {
    let (mut served, _models) = scripted([], "");
    let (id, host) = (served.ask(&single("Lease or buy?")), format!("Host: {}", served.host));
    served.ended(&id);
    let sign_in = |served: &Served, page: &str, token: &str| {
        let head = served.raw(&format!("GET {page}token={token}"), &[&host], b"").head;
        head.lines().find_map(|line| line.strip_prefix("location: ")).unwrap().to_owned()
    };
    let bookmark = sign_in(&served, &format!("/runs/{id}?"), &served.token);
    let old_root = bookmark.split("/runs/").next().unwrap();
    served.restart();

    let link: String = url::form_urlencoded::byte_serialize(served.link.as_bytes()).collect();
    let page = sign_in(&served, &format!("{bookmark}?"), &link);
    let root = page.strip_suffix(&format!("/runs/{id}")).unwrap();
    served.raw(&format!("GET {page}"), &[&host], b"").expect(200, &["Marigold"]);
    let search = sign_in(&served, &format!("{old_root}/runs?search=lease&"), &served.token);
    assert_eq!(search, format!("{root}/runs?search=lease"));

    let refusal = served.raw(&format!("GET {bookmark}"), &[&host], b"").expect(401, &["Sign in"]);
    assert!(!refusal.contains(&root[1..]) && !refusal.contains("Lease"));
    let refusal = served.raw(&format!("DELETE {old_root}/api/runs/{id}"), &[&host], b"").json(401);
    assert_eq!(refusal["error"]["type"], "authentication_error");
}

/// These names are only written in headers.
#[test]
fn another_site_is_refused_even_with_the_token_and_localhost_is_let_in() {
    let (served, _models) = scripted([], "");
    let token = format!("Authorization: Bearer {}", served.token);
    for host in ["Host: site.example", "Host: localhost.site.example", "Host: 127.0.0.1.site.example", "Accept: */*"] {
        served.raw("GET /api/runs", &[host, &token], b"").expect(403, &["127.0.0.1"]);
    }
    for origin in ["https://site.example", "null", "http://localhost.site.example", "http://localhost@site.example"] {
        for request in ["POST /api/runs", "GET /api/runs", "OPTIONS /api/runs"] {
            let reply = served.send(request, &[&format!("Origin: {origin}")], b"");
            assert!(reply.status == 403 && !reply.head.contains("access-control"), "{origin}: {}", reply.head);
        }
    }
    let asking = ["Host: localhost", "Origin: http://localhost:3000", "Access-Control-Request-Headers: authorization"];
    let head = served.raw("OPTIONS /v1/chat/completions", &asking, b"").head;
    assert!(head.contains("allow-origin: http://localhost:3000") && head.contains("allow-headers: authorization"));
    assert!(!head.contains("allow-credentials"));
}

/// The name is only written in headers.
#[test]
fn a_container_may_use_the_api_with_the_bearer_token_and_nothing_else() {
    let (served, _models) = scripted([], "");
    let (host, token) = ("Host: host.docker.internal:8000", format!("Authorization: Bearer {}", served.token));
    let body = json!({"model": "single", "input": "Lease or buy?"}).to_string();
    let length = format!("Content-Length: {}", body.len());
    served.raw("POST /v1/responses", &[host, &token, &length], body.as_bytes()).expect(200, &["Marigold"]);
    served.raw("GET /v1/models", &[host, &token], b"").expect(200, &["experts"]);

    let link = format!("GET /?token={}", served.token);
    let head = served.raw(&link, &["Host: localhost"], b"").head;
    let under_root = format!("GET {}api/runs", head.lines().find_map(|line| line.strip_prefix("location: ")).unwrap());
    for (request, headers) in [
        ("GET /v1/models", &[host][..]),
        ("GET /v1/models", &[host, "Authorization: Bearer wrong"]),
        ("GET /v1/models", &[host, &token, "Origin: http://host.docker.internal:8000"]),
        ("GET /v1/models", &["Host: host.docker.internal.site.example", &token]),
        ("GET /runs", &[host, &token]),
        ("GET /assets/serve.css", &[host]),
        (&link, &[host]),
        (&under_root, &[host]),
    ] {
        served.raw(request, headers, b"").expect(403, &[]);
    }
}

#[test]
fn the_token_is_private_and_kept_unless_one_is_given() {
    let mut first = Served::start(User::new(), "");
    assert_eq!(first.link, format!("http://{}/?token={}", first.host, first.token));
    assert_eq!(fs::metadata(first.user.path("token.json")).unwrap().permissions().mode() & 0o777, 0o600);
    let port = first.host.rsplit(':').next().unwrap();
    first.user.run(&format!("serve --port {port}")).expect(1, &["--port"]);
    first.interrupt().expect(130, &[]);
    let mut second = Served::start(std::mem::replace(&mut first.user, User::new()), "");
    assert_eq!((second.token.len(), &second.token), (48, &first.token));

    let mut user = std::mem::replace(&mut second.user, User::new());
    user.env.push(("COUNCIL_TOKEN", "two words".into()));
    user.run("serve --port 0").expect(2, &["COUNCIL_TOKEN"]);
    user.env.push(("COUNCIL_TOKEN", "a+b;c&d".into()));
    let third = Served::start(user, "");
    assert_eq!((third.token.as_str(), third.get("/api/cases").status), ("a+b;c&d", 200));
    assert_eq!(
        third.raw(&format!("GET /{}", third.link.rsplit('/').next().unwrap()), &["Host: localhost"], b"").status,
        303
    );
}

#[test]
fn a_full_queue_and_a_spent_rate_are_refused_and_leave_nothing_behind() {
    let (served, models) = scripted([Script::Hang(Vec::new())], "--queue 2 --rate 4");
    served.ask(&single("First?"));
    models.wait_until(|state| state.requests.len() == 1);
    let waiting = ["Second?", "Third?"].map(|question| served.ask(&single(question)));
    let full = served.post("/api/runs", &single("Fourth?"));
    assert!(full.head.contains("retry-after: "));
    full.expect(429, &["queue is full"]);
    let pair = json!({"case": "closet", "first": {"mode": "single"}, "second": {"mode": "light"}});
    served.post("/api/pairs", &pair).expect(429, &[]);

    waiting.iter().for_each(|id| _ = served.act(id, "cancel", &json!({})).id());
    assert_eq!(served.ended(&waiting[0])["status"], "interrupted");
    served.ask(&single("Fourth?"));
    served.post("/api/runs", &single("Fifth?")).expect(429, &["4 runs a minute"]);
    assert_eq!((served.user.records().len(), fs::read_dir(served.user.path("sweeps")).unwrap().count()), (4, 0));
}

#[test]
fn bad_requests_are_refused_with_their_fault() {
    let (served, _models) = scripted([], "");
    for (order, fault) in [
        (json!({"question": " \r\n"}), "empty"),
        (json!({"questoin": "Hm?"}), "questoin"),
        (json!({"question": "Hm?", "mode": "best"}), "experts"),
        (json!({"question": "Hm?", "cabinet": "grand"}), "no cabinet `grand`"),
        (json!({"question": "Hm?", "max_tokens": 0}), "max_tokens"),
        (json!({"question": "Hm?", "seats": ["tax"]}), "no seat `tax`"),
        (json!({"question": "Hm?", "mode": "single", "council": "code"}), "council"),
        (json!({"question": "a".repeat(1_000_001)}), "limit of 1 MB"),
    ] {
        served.post("/api/runs", &order).expect(400, &[fault]);
    }
    served.send("POST /api/runs", &["Content-Length: 4000001"], b"").expect(413, &["4 MB"]);
    served.send("POST /v1/chat/completions", &["Content-Length: 100000001"], b"").expect(413, &["100 MB"]);
    let upload = ["Content-Length: 100000001", "Content-Type: multipart/form-data; boundary=b"];
    served.send("POST /api/runs", &upload, b"").expect(413, &["100 MB"]);
    for path in
        ["/api/runs/..%2Ftoken", "/api/runs/none/events", "/runs/..%2Ftoken", "/pairs/..%2Ftoken", "/assets/..%2Fx"]
    {
        assert!(!served.get(path).expect(404, &[]).contains(&served.token));
    }
    assert!(served.get("/api/runs?limit=many").json(400)["error"]["message"].is_string());
    assert!(served.user.records().is_empty());
}
