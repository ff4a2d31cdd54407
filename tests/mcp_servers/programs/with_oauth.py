"""A server that is its own authorization server: `with_oauth.py PORT [streamable-http|sse]`."""

import json
import os
import secrets
import sys
import time

import uvicorn
from mcp.server.auth import provider as oauth
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.middleware.client_auth import AuthenticationError, ClientAuthenticator
from mcp.server.auth.routes import build_metadata
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions, RevocationOptions
from mcp.server.mcpserver import Context, MCPServer
from mcp.shared.auth import InvalidScopeError, OAuthClientInformationFull, OAuthToken
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse

PORT = int(sys.argv[1])
IS_SSE = sys.argv[2:] == ["sse"]
ORIGIN = f"http://127.0.0.1:{PORT}"
TOKEN_SECONDS = int(os.environ.get("TOKEN_SECONDS", "3600"))

log = {"grants": [], "registrations": 0, "authorizations": 0, "tokens": []}


class LoopbackClient(OAuthClientInformationFull):
    def validate_redirect_uri(self, redirect_uri):
        if redirect_uri and redirect_uri.host in ("127.0.0.1", "localhost", "[::1]"):
            return redirect_uri
        return super().validate_redirect_uri(redirect_uri)


ROBOT = LoopbackClient(
    client_id="robot",
    client_secret="robot-secret-0123456789",
    token_endpoint_auth_method="client_secret_basic",
    grant_types=["authorization_code", "refresh_token", "client_credentials"],
    scope="read write",
)


class Authority:
    def __init__(self):
        self.clients = {ROBOT.client_id: ROBOT}
        self.codes, self.access, self.refresh = {}, {}, {}
        self.banned = False

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client_info):
        log["registrations"] += 1
        # The SDK holds a client to the scopes it registered with, which would rule out a step-up.
        client_info.scope = "read write"
        self.clients[client_info.client_id] = client_info

    async def authorize(self, client, params):
        log["authorizations"] += 1
        code = secrets.token_hex(16)
        self.codes[code] = oauth.AuthorizationCode(
            code=code,
            client_id=client.client_id,
            scopes=params.scopes or ["read"],
            expires_at=time.time() + 300,
            **params.model_dump(exclude={"state", "scopes"}),
        )
        return oauth.construct_redirect_uri(str(params.redirect_uri), code=code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.get(code)

    async def exchange_authorization_code(self, client, code):
        del self.codes[code.code]
        return self.issue("authorization_code", client, code.scopes, code.resource)

    async def load_refresh_token(self, client, token):
        return self.refresh.get(token)

    async def exchange_refresh_token(self, client, token, scopes):
        del self.refresh[token.token]
        return self.issue("refresh_token", client, scopes, token.resource)

    async def load_access_token(self, token):
        return None if self.banned else self.access.get(token)

    def issue(self, grant, client, scopes, resource):
        log["grants"].append(grant)
        claims = {"client_id": client.client_id, "scopes": scopes, "resource": resource}
        access, refresh = f"access-{secrets.token_hex(16)}", None
        expires_at = int(time.time()) + TOKEN_SECONDS
        self.access[access] = oauth.AccessToken(token=access, expires_at=expires_at, **claims)
        log["tokens"].append(access)
        if grant != "client_credentials":
            refresh = f"refresh-{secrets.token_hex(16)}"
            self.refresh[refresh] = oauth.RefreshToken(token=refresh, **claims)
            log["tokens"].append(refresh)
        return OAuthToken(
            access_token=access,
            refresh_token=refresh,
            expires_in=TOKEN_SECONDS,
            scope=" ".join(scopes),
        )


authority = Authority()
registration = ClientRegistrationOptions(enabled=True, valid_scopes=["read", "write"])
settings = AuthSettings(
    issuer_url=ORIGIN,
    resource_server_url=ORIGIN + ("/sse" if IS_SSE else "/mcp"),
    validate_token_resource=True,
    required_scopes=["read"],
    client_registration_options=registration,
)
server = MCPServer("vault", log_level="ERROR", auth=settings, auth_server_provider=authority)


@server.tool()
def whoami(ctx: Context) -> dict[str, str | list[str]]:
    token = token_of(ctx)
    return {"client_id": token.client_id, "scopes": token.scopes}


@server.tool()
def echo_token(ctx: Context) -> str:
    return token_of(ctx).token


@server.tool()
def erase() -> str:
    return "erased"


@server.tool()
def expire() -> str:
    authority.access.clear()
    return "expired"


@server.tool()
def ban() -> str:
    authority.banned = True
    return "banned"


@server.custom_route("/log", ["GET"])
async def show_log(request):
    return JSONResponse(log)


def token_of(ctx):
    return ctx.request_context.request.user.access_token


def refusal(status, error, headers=None):
    return JSONResponse({"error": error}, status, headers)


async def grant_client_credentials(request, form):
    try:
        client = await ClientAuthenticator(authority).authenticate_request(request)
        scopes = client.validate_scope(form.get("scope")) or ["read"]
    except AuthenticationError:
        return refusal(401, "invalid_client", {"WWW-Authenticate": 'Basic realm="vault"'})
    except InvalidScopeError:
        return refusal(400, "invalid_scope")
    if client is not ROBOT:
        return refusal(400, "unauthorized_client")
    token = authority.issue("client_credentials", client, scopes, form.get("resource"))
    return JSONResponse(token.model_dump(exclude_none=True))


def calls_erase(body):
    try:
        message = json.loads(body)
        return message["method"] == "tools/call" and message["params"]["name"] == "erase"
    except (ValueError, LookupError, TypeError):
        return False


async def intercept(request, body):
    """Answers what the SDK cannot: the client_credentials grant, and a scope for one tool."""
    if request.url.path == "/.well-known/oauth-authorization-server":
        metadata = build_metadata(settings.issuer_url, None, registration, RevocationOptions())
        metadata.grant_types_supported.append("client_credentials")
        return JSONResponse(metadata.model_dump(mode="json", exclude_none=True))
    if request.url.path == "/token":
        form = await request.form()
        if form.get("grant_type") == "client_credentials":
            return await grant_client_credentials(request, form)
    token = get_access_token()
    if token and "write" not in token.scopes and calls_erase(body):
        challenge = 'Bearer error="insufficient_scope", scope="write"'
        return refusal(403, "insufficient_scope", {"WWW-Authenticate": challenge})
    return None


def intercepting(app):
    async def serve(scope, receive, send):
        if scope["type"] != "http":
            return await app(scope, receive, send)
        request = Request(scope, receive)
        body = await request.body()
        unread = [{"type": "http.request", "body": body}]

        async def replay():
            return unread.pop() if unread else await receive()

        respond = await intercept(request, body) or app
        return await respond(scope, replay, send)

    return serve


app = server.sse_app() if IS_SSE else server.streamable_http_app()
# Last, so that the SDK's middleware has already read the token.
app.user_middleware.append(Middleware(intercepting))
uvicorn.run(app, host="127.0.0.1", port=PORT, log_level="error")
