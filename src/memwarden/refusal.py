"""Every way in which the gateway says no."""

from enum import Enum, unique


@unique
class Reason(Enum):
    """A stable code (the member's name), with its HTTP status and what it means.

    A profile may respell a code for one kind of resource, so that the kernel's clients meet the
    errors they already know.
    """

    BAD_HTTP = 400, "the request is not valid HTTP/1.1"
    BAD_PATH = 400, "the path is not in canonical form"
    BAD_QUERY = 400, "the query string is malformed"
    BAD_HEADER = 400, "a header is malformed"
    BAD_ENCODING = 400, "the body does not match its content encoding"
    BAD_JSON = 400, "the body is not strict JSON"
    BAD_RPC = 400, "the body is not one JSON-RPC message"
    HEADER_MISMATCH = 400, "an MCP header differs from the body"
    UNKNOWN_REVISION = 400, "the gateway does not speak this revision of MCP"
    TOOL_CLOSED = 400, "the gateway does not open this tool"
    BAD_FIELD = 400, "a field is missing or has an unusable value"
    AMBIGUOUS_FIELD = 400, "a field differs from a known one by letter case alone"
    FORBIDDEN_FIELD = 400, "the request sets a field that this route forbids"
    UNKNOWN_FIELD = 400, "the request has a field that this route does not know"
    TOO_MANY_IDS = 400, "the request names too many ids"
    HEADER_TIMEOUT = 408, "the headers took over limits.header_timeout"
    BODY_TIMEOUT = 408, "the body did not arrive in time"
    BODY_TOO_LARGE = 413, "the body is too large"
    UNSUPPORTED_ENCODING = 415, "the content encoding is not gzip, deflate or identity"
    TOO_MANY_REQUESTS = 429, "the user or their tenant is over a limit; see Retry-After"
    HEADERS_TOO_LARGE = 431, "the request line and headers are too large, or over 500 lines"

    NO_CREDENTIAL = 401, "the request carries no credential"
    BAD_CREDENTIAL = 401, "the credential is not valid"
    BAD_IDENTITY = 400, "the identity headers are ambiguous"
    NO_TENANT = 403, "the credential names no tenant"
    WRONG_TENANT = 403, "the caller does not belong to that tenant, or it is not configured"
    TENANT_REQUIRED = 400, "the caller is in several tenants; name one in X-Memory-Tenant"
    SUSPENDED = 403, "the caller has been suspended"
    ID_TAKEN = 403, "the caller's id in the kernel is linked to another user"
    CROSS_ORIGIN = 403, "a page from another origin sent this request"
    NOT_IN_CHANNEL = 403, "the caller is not a member of that channel"
    CHANNEL_REQUIRED = 403, "this credential works only in a channel; send X-Memory-Channel"
    WRONG_CHANNEL = 403, "the resource or message belongs to a channel that the request is not in"
    NOT_SHOWABLE = 403, "not every member of the channel may read this"
    NOT_IN_PRIVATE = 403, "this cannot be done from inside a channel"
    CHANNELS_OWN = 403, "what belongs to a channel cannot be shared beyond it"
    NOT_CHANNEL_MANAGER = 403, "only root, or a token with manage_channels, may do this"
    PROMOTION_REQUIRED = 403, "this write crosses scopes; ask for it with X-Memory-Promote: true"
    ROOT_NOT_ALLOWED = 403, "root has no access to memories; use a person's credential"
    ROOT_ONLY = 403, "only root may use the admin API"
    ISSUER_UNAVAILABLE = 503, "the token issuer's keys could not be fetched"

    ROUTE_CLOSED = 404, "the gateway does not open this route"
    METHOD_CLOSED = 404, "the gateway does not open this MCP method"
    NO_SUCH_SESSION = 404, "the caller has no such MCP session"
    NO_UPSTREAM = 403, "no server or credential is configured for the caller"
    NOT_FOUND = 404, "no such resource"
    WRONG_KIND = 400, "the id names another kind of resource"
    NOT_OWNER = 403, "only the owner may do this"
    NOT_SHARED = 403, "the owner has not shared this with the caller"
    NOT_MEMBER = 403, "only the team's members may do this"
    NOT_ADMIN = 403, "only the team's owner and admins may do this"
    NOT_YOURSELF = 403, "the request names somebody other than the caller"
    UNKNOWN_TO_KERNEL = 403, "the kernel has no such user yet; see the tenant's create_users"
    NOT_LENDABLE = 403, "the owner does not lend this to the caller"
    READ_ONLY = 403, "this token is read-only"
    OTHER_AGENT = 403, "this token is tied to one agent, and cannot reach this or change sharing"
    TEAM_MISMATCH = 400, "an agent can bind only what belongs to its own team"
    DUPLICATE_BINDING = 400, "the same resource is bound twice"
    IMPORT_LIMIT_EXCEEDED = 400, "the agent would borrow too many memories"
    ADMIN_KEY_REQUIRED = 403, "this route needs the tenant's admin_key, which is not configured"
    KEY_LIMIT_REACHED = 409, "the caller has no room for one more kernel key; revoke one of theirs"
    CONFLICT = 409, "the name or id already belongs to a user"
    ID_RESERVED = 409, "the id is in use, or has named somebody else's data"
    TEAM_IN_USE = 409, "others still own assets, agents or tasks in the team"
    ASSISTANT_IN_USE = 409, "deleting the assistant would take others' threads or crons along"
    WRITE_CONFLICT = 409, "another write to this is still under way"
    STILL_ACTIVE = 409, "the user has not left; suspend them, or end their membership, first"
    ALREADY_DECIDED = 409, "the promotion is no longer pending"
    TOO_MANY_PROMOTIONS = 409, "the caller has too many promotions pending"
    IN_PROGRESS = 409, "the first request with this Idempotency-Key is still under way"
    OUTCOME_UNKNOWN = (
        409,
        "the first request with this Idempotency-Key may or may not have happened",
    )
    REPLY_NOT_KEPT = (
        409,
        "the first request with this Idempotency-Key was done; its reply was over 1 MiB",
    )
    VERSION_MISMATCH = 412, "it has changed since the version in If-Match"
    TOO_DENSE = 422, "a text has too many possible secrets to redact; send it in smaller parts"
    NOT_CIPHERTEXT = 422, "a record that is marked as a vault's holds a plain secret"
    WOULD_BE_INDEXED = 422, "the record asks not to be recalled, and this kernel would index it"
    KEY_REUSED = 422, "this Idempotency-Key was used for another request"
    ALREADY_BOUND = 409, "the agent is already bound to this"
    NO_PEPPER = 503, "tokens need auth.token_pepper, which is not set"

    LOOKUP_FAILED = 502, "the kernel could not say who may do this"
    UPSTREAM_UNREACHABLE = 502, "the kernel could not be reached"
    UPSTREAM_REJECTED_GATEWAY = 502, "the kernel does not accept the gateway's own credential"
    BAD_REPLY = 502, "the kernel's reply could not be understood"
    REPLY_TOO_LARGE = 502, "the kernel's reply is too large"
    LIST_TOO_LONG = 502, "the kernel's list has too many pages to filter; narrow the request"
    UPSTREAM_BUSY = 503, "every connection to the kernel is in use"
    UPSTREAM_TIMEOUT = 504, "the kernel did not answer in time"
    STATE_UNAVAILABLE = 503, "the gateway's database could not be used"
    AUDIT_FAILED = 503, "the audit record could not be written"
    CLIENT_LEFT = 499, "the client hung up; seen only in the audit log"
    INTERRUPTED = 503, "the gateway was stopped before the kernel answered"
    INTERNAL_ERROR = 500, "the gateway failed; its log has the place"

    def __init__(self, status: int, meaning: str) -> None:
        self.status = status
        self.meaning = meaning


class Refusal(Exception):
    """Ends a request. `detail` reaches the client and the audit log, so it may hold names of
    fields and limits but never a value from a request or a reply."""

    def __init__(
        self,
        reason: Reason,
        detail: str = "",
        *,
        code: str = "",
        number: int | None = None,
        retry_after: int | None = None,
    ) -> None:
        self.reason, self.retry_after = reason, retry_after
        self.number = number or reason.status  # for the body, where a kernel has codes of its own
        self.detail = detail or reason.meaning
        self.code = code or reason.name
        super().__init__(f"{self.code}: {self.detail}")

    @property
    def was_never_sent(self) -> bool:
        """Of a call to a kernel. After any other failure, a write may have happened."""
        return self.reason in (Reason.UPSTREAM_BUSY, Reason.UPSTREAM_UNREACHABLE)
