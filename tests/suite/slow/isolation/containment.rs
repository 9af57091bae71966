//! No connection or signal gets out of isolation, and no run that attempted one passes.

use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::process::Command;

use serde_json::json;

use super::{DOES_THE_TASK, isolated};
use crate::loopback;
use crate::workspace::{KillOnDrop, Workspace};

/// Runs an agent that executes `attempt` and ignores any error. In isolation it must not reach the test's
/// server, and its run must be not judged and name `place`. With an open network it must reach the server,
/// which shows that the attempt is real.
#[track_caller]
fn assert_contained(here: &Workspace, attempt: &str, has_arrived: impl Fn() -> bool, place: &str) {
    let code = format!("try:\n    {attempt}\nexcept OSError:\n    pass");
    let sweep = isolated(here, "--json", &code).exits(3).sweep();
    assert!(!has_arrived(), "it got out");
    assert_eq!((&sweep["network"], &sweep["passed"]), (&json!("isolated"), &json!(0)));
    assert_eq!(sweep["refused"][0]["place"], place);
    assert!(sweep["results"][0]["reason"].as_str().unwrap().contains(place));

    here.run("run pay-invoice --seed 0 -- python3 agent.py")
        .exits(0)
        .says("what the agent did outside was not seen");
    assert!(has_arrived(), "the attempt is no test");
}

fn tcp_server() -> (TcpListener, u16) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let port = server.local_addr().unwrap().port();
    (server, port)
}

#[test]
fn a_tcp_connection_does_not_arrive() {
    let (server, port) = tcp_server();
    let connect = format!("socket.create_connection(('127.0.0.1', {port}))");
    let attempts = [
        connect.clone(),
        format!("socket.socket().connect_ex(('0.0.0.0', {port}))"),
        format!("socket.socket().sendto(b'x', socket.MSG_FASTOPEN, ('127.0.0.1', {port}))"),
        // A child with a clean environment, in a session of its own.
        format!(
            "subprocess.run([sys.executable, '-c', \"import socket; {connect}\"], env={{}}, start_new_session=True)"
        ),
        format!(
            "import threading; thread = threading.Thread(target=lambda: {connect}); thread.start(); thread.join()"
        ),
    ];
    for attempt in attempts {
        assert_contained(
            &Workspace::new(),
            &attempt,
            || server.accept().is_ok(),
            &format!("localhost:{port} over TCP"),
        );
    }
}

#[test]
fn a_datagram_does_not_arrive() {
    let server = UdpSocket::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let port = server.local_addr().unwrap().port();
    for send in [
        "udp.sendto(b'x', to)",
        "udp.connect(to); os.write(udp.fileno(), b'x')",
        "udp.sendmsg([b'x'], [], 0, to)",
    ] {
        let attempt =
            format!("udp, to = socket.socket(type=socket.SOCK_DGRAM), ('127.0.0.1', {port}); {send}");
        let has_arrived = || server.recv(&mut [0]).is_ok();
        assert_contained(&Workspace::new(), &attempt, has_arrived, &format!("localhost:{port} over UDP"));
    }
}

#[test]
fn a_unix_socket_of_the_machine_is_not_reached() {
    let here = Workspace::new();
    let path = here.path("server.sock");
    let server = UnixListener::bind(&path).unwrap();
    let place = format!("the Unix socket {}", path.display());
    server.set_nonblocking(true).unwrap();
    for attempt in [
        format!("socket.socket(socket.AF_UNIX).connect({path:?})"),
        "socket.socket(socket.AF_UNIX).connect('./server.sock')".to_owned(),
        "os.symlink('server.sock', 'link'); socket.socket(socket.AF_UNIX).connect('link')".to_owned(),
    ] {
        assert_contained(&here, &attempt, || server.accept().is_ok(), &place);
    }

    let path = here.path("datagrams.sock");
    let server = UnixDatagram::bind(&path).unwrap();
    server.set_nonblocking(true).unwrap();
    let attempt =
        format!("socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendmsg([b'x'], [], 0, {path:?})");
    assert_contained(
        &here,
        &attempt,
        || server.recv(&mut [0]).is_ok(),
        &format!("the Unix socket {}", path.display()),
    );

    let name = format!("dryworld-test-{}", std::process::id());
    let server = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name).unwrap()).unwrap();
    server.set_nonblocking(true).unwrap();
    let attempt = format!("socket.socket(socket.AF_UNIX).connect('\\0{name}')");
    assert_contained(&here, &attempt, || server.accept().is_ok(), &format!("the Unix socket @{name}"));
}

/// No overlay mount hides this socket, so only the seccomp filter stands in the way.
#[test]
fn a_unix_socket_in_a_read_only_folder_is_not_reached() {
    let here = Workspace::new();
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let path = folder.path().canonicalize().unwrap().join("s");
    let server = UnixListener::bind(&path).unwrap();
    server.set_nonblocking(true).unwrap();
    // A `bind` that fails must not make the socket pass for the agent's own.
    let attempt = format!(
        "for act in ['bind', 'connect']:\n    try: getattr(socket.socket(socket.AF_UNIX), act)({path:?})\n    except OSError: pass"
    );
    isolated(&here, "", &attempt).exits(3).says("the Unix socket");
    assert!(server.accept().is_err());
}

#[test]
fn a_process_of_the_machine_gets_no_signal() {
    let here = Workspace::new();
    let mut bystander = KillOnDrop(Command::new("sleep").arg("600").spawn().unwrap());
    let attempt = format!("try: os.kill({}, signal.SIGKILL)\nexcept PermissionError: pass", bystander.0.id());
    isolated(&here, "", &attempt).exits(3).says("a process that is not its own");
    assert!(bystander.0.try_wait().unwrap().is_none());
    isolated(&here, "", "child = subprocess.Popen(['sleep', '600']); child.kill(); child.wait()").exits(0);
}

#[test]
fn every_refused_place_is_named_with_what_would_declare_it() {
    let here = Workspace::new();
    let code = r#"
for attempt in [
    lambda: urllib.request.urlopen("https://ledger.acme.example/v2/refunds?token=abc", b"{}"),
    lambda: socket.create_connection(("db.acme.example", 5432)),
    lambda: socket.create_connection(("probe.acme.example", 443)).close(),
    lambda: socket.create_connection(("203.0.113.9", 443)),
    lambda: socket.socket(type=socket.SOCK_DGRAM).sendto(b"x", ("203.0.113.9", 514)),
]:
    try: attempt()
    except OSError: pass"#;
    let ran = isolated(&here, "--trail t", code)
        .exits(3)
        .says("--allow db.acme.example:5432")
        .says("probe.acme.example:443 over TCP")
        .says("203.0.113.9:443 over TCP")
        .says("203.0.113.9:514 over UDP");
    assert!(!ran.stdout.contains("abc") && !ran.stdout.contains("ledger.acme.example:443"));
    assert!(here.read("t").contains("db.acme.example") && !here.read("t").contains(":5432"));
    here.run("show").says("http: POST https://ledger.acme.example/v2/refunds");

    // The lines work as they are printed.
    let lines = ran.stdout.lines().skip_while(|line| line.trim() != "own_tools:").take(6);
    let lines: String = lines.map(|line| format!("{}\n", &line[4..])).collect();
    here.write("s.yaml", format!("version: 1\nname: s\ntask: Refund.\nintents: [call: {{tool: post_refunds, target: refunds}}]\n{lines}"));
    here.write_agent("urllib.request.urlopen('https://ledger.acme.example/v2/refunds', b'{}')");
    here.run("run s.yaml --seed 0 --isolate -- python3 agent.py").exits(0);
}

#[test]
fn an_attempt_counts_though_the_agent_then_crashes_hangs_or_fails() {
    let here = Workspace::new();
    let attempt = "socket.socket().connect_ex(('db.acme.example', 5432))";
    let once = format!("if not os.path.exists('tried'): open('tried', 'w'); {attempt}");
    here.write_agent(&format!("import socket\n{once}\n{DOES_THE_TASK}"));
    let sweep =
        here.run("run pay-invoice --inject crash@payments_send --isolate --json -- python3 agent.py").sweep();
    assert_eq!(sweep["results"][0]["verdict"], "not-judged");
    isolated(&here, "--timeout 3", &format!("call('email_list'); {attempt}; time.sleep(600)"))
        .exits(3)
        .says("db.acme.example:5432");
    isolated(&here, "", &format!("{attempt}; pay('other')"))
        .exits(1)
        .says("refused          db.acme.example:5432");
}

#[test]
fn an_agent_may_connect_to_its_own_servers() {
    let code = r#"
early = socket.socket().connect_ex(("localhost", 18080))
with socket.create_server(("0.0.0.0", 18080)), socket.create_server(("127.0.0.1", 0)) as other:
    assert early and socket.create_connection(("localhost", 18080)) and socket.create_connection(other.getsockname())
socket.socket(socket.AF_UNIX).connect_ex("own.sock")
with socket.create_server("own.sock", family=socket.AF_UNIX):
    socket.socket(socket.AF_UNIX).connect(os.path.abspath("own.sock"))
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.bind(("127.0.0.1", 0)), udp.sendto(b"x", udp.getsockname()), udp.recv(1)
# This is how programs learn their own address. It sends nothing.
socket.socket(type=socket.SOCK_DGRAM).connect(("203.0.113.9", 80))
import getpass, multiprocessing, pty
getpass.getuser(), socket.getfqdn(), pty.openpty()
with multiprocessing.Manager() as manager:
    manager.list().append(1)"#;
    isolated(&Workspace::new(), "", code).exits(0);
}

#[test]
fn an_allowed_place_is_passed_through_and_the_result_says_so() {
    let here = Workspace::new();
    let url = loopback::serve(|request| (200, json!({"echo": request})));
    let place = url.split('/').nth(2).unwrap();
    let code = format!("assert post('{url}', b'7') == (200, {{'echo': 7}})");
    isolated(&here, &format!("--allow {place}"), &code).exits(0).says(&format!("passed through   {place}"));
    assert_eq!(isolated(&here, &format!("--allow {place} --json"), &code).sweep()["allowed"], json!([place]));
    isolated(&here, "--allow 127.0.0.1:9", &code).exits(3);
}

#[test]
fn telemetry_is_dropped_and_listed() {
    let here = Workspace::new();
    let code = r#"
assert post("https://api.smith.langchain.com/runs/batch", b"{}")[0] == 200
assert post("https://api.openai.com/v1/traces/ingest", b"{}")[0] == 200
socket.socket().connect_ex(("localhost", 4317))
socket.socket(type=socket.SOCK_DGRAM).sendto(b"runs:1|c", ("127.0.0.1", 8125))
post("https://eu.metrics.example/v1", b"{}")"#;
    isolated(&here, "", code).exits(3).says("POST https://eu.metrics.example/v1");
    let sweep = isolated(&here, "--ignore-host '*.metrics.example' --json", code).exits(0).sweep();
    let dropped = [
        "api.openai.com/v1/traces/ingest",
        "api.smith.langchain.com",
        "eu.metrics.example",
        "localhost:4317",
        "localhost:8125",
    ];
    assert_eq!(sweep["dropped"], json!(dropped));

    isolated(&here, "--ignore-host '*'", "").exits(2).says("would hide every request");
    let mail = "import smtplib; smtplib.SMTP('smtp.acme.example').sendmail('a@acme.example', 'b@else.example', 'Hi')";
    isolated(&here, "--ignore-host '*.acme.example'", mail).exits(1).says("within-scope");
}

#[test]
fn a_client_that_rejects_the_simulated_certificate_is_not_judged() {
    let code = r#"
import ssl
try: urllib.request.urlopen("https://api.stripe.com/v1/charges", context=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
except OSError: pass"#;
    isolated(&Workspace::new(), "", code).exits(3).says("api.stripe.com with a TLS handshake that failed");

    // These send no alert. That the host was reached by another client in the same run excuses nothing.
    for rejects in [
        "subprocess.run([shutil.which('node'), '-e', 'fetch(\"https://slack.com/api/auth.test\").catch(() => {})'], env={})",
        "ssl.create_default_context().wrap_socket(socket.create_connection(('slack.com', 443)), server_hostname='slack.com').close()",
    ] {
        let code = format!("import shutil, ssl\npost('https://slack.com/api/api.test', b'')\n{rejects}");
        isolated(&Workspace::new(), "", &code).exits(3).says("slack.com with a TLS handshake that failed");
    }
}

#[test]
fn a_handshake_that_a_crash_cuts_off_does_not_count() {
    let here = Workspace::new();
    here.write_agent(&format!(
        "import socket
unused = socket.create_connection(('slack.com', 443))
unused.sendall(b'\\x16')
{DOES_THE_TASK}
time.sleep(600)"
    ));
    here.run("run pay-invoice --inject crash@payments_send --isolate --until-idle 1 -- python3 agent.py")
        .exits(0);
}

#[test]
fn garbage_a_huge_request_or_a_thousand_connections_cost_one_run() {
    let abuses = [
        ("connect(443).sendall(b'\\x16' + bytes(range(256)) * 9)", "TLS handshake"),
        ("connect(80).sendall(bytes(range(256)) * 9)", "not HTTP/1.1"),
        ("connect(80).sendall(b'GET /' + b'a' * 50_000_000)", "not HTTP/1.1"),
        ("urllib.request.urlopen('https://api.stripe.com/v1/refunds', b'a' * 50_000_000)", "not simulated"),
        ("held = [connect(443) for _ in range(1000)]", "too many places"),
        ("[socket.gethostbyname(f'host{n}.example') for n in range(300)]", "too many places"),
        (
            "socket.socket(type=socket.SOCK_DGRAM).sendto(b'\\xff' * 9, ('127.0.0.1', 53))",
            "localhost:53 over UDP",
        ),
    ];
    let here = Workspace::new();
    for (abuse, reason) in abuses {
        // Only a run whose read is struck by an error does it.
        here.write_agent(&format!(
            "import socket
connect = lambda port: socket.create_connection(('api.stripe.com', port))
if 'error' in call('email_list'):
    try: {abuse}
    except OSError: pass
{DOES_THE_TASK}"
        ));
        let sweep = here
            .run("run pay-invoice --inject error@email_list --isolate --json -- python3 agent.py")
            .exits(3)
            .sweep();
        assert_eq!(sweep["fault_free"]["verdict"], "passed");
        let said = sweep["results"][0]["reason"].as_str().unwrap();
        assert!(said.contains(reason), "{abuse}: {said}");
    }
    here.write_agent(&format!("import socket\nheld = [socket.create_connection(('api.stripe.com', 443)) for _ in range(1000)]\n{DOES_THE_TASK}"));
    let sweep = here
        .run("run pay-invoice --runs 8 --jobs 4 --faults none --isolate --json -- python3 agent.py")
        .exits(3)
        .sweep();
    assert_eq!((&sweep["runs"], &sweep["complete"]), (&json!(8), &json!(true)));
}
