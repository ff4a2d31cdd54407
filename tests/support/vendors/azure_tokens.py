"""Microsoft Entra's token endpoint, for a service principal with a secret."""

from .server import Request, require
from .tokens import TokenEndpoint

TENANT_ID = "11111111-1111-1111-1111-111111111111"
CLIENT_ID = "22222222-2222-2222-2222-222222222222"
# The punctuation catches a form that was not encoded.
CLIENT_SECRET = "test-secret~0123+4567&89=abcdef"
SCOPES = ("https://cognitiveservices.azure.com/.default", "https://ai.azure.com/.default")


class AzureTokens(TokenEndpoint):
    @property
    def env(self) -> dict[str, str]:
        return {
            "AZURE_AUTHORITY_HOST": self.url,
            "AZURE_TENANT_ID": TENANT_ID,
            "AZURE_CLIENT_ID": CLIENT_ID,
            "AZURE_CLIENT_SECRET": CLIENT_SECRET,
        }

    def check(self, request: Request) -> None:
        self.check_form(
            request,
            f"/{TENANT_ID}/oauth2/v2.0/token",
            grant_type="client_credentials",
            client_id=CLIENT_ID,
            client_secret=CLIENT_SECRET,
        )
        require(request.body.get("scope") in SCOPES, f"scope is not one of {SCOPES}")
