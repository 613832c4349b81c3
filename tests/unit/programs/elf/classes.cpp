// The ways in which a C++ name differs from its symbol.
#define NOINLINE __attribute__((noinline))
#define ALWAYS_INLINE inline __attribute__((always_inline))

extern "C" int imported(int value);

namespace net
{
struct __attribute__((abi_tag("v2"))) Name {
	int id;
};

struct Socket {
	Socket();
	explicit Socket(int port);
	virtual ~Socket();
	int send(int value);
	int send(const char *text, unsigned long size);
	int send_all(int value);
	Name name() const;
	int operator()(int value);
	bool operator<(const Socket &other) const;
};

Socket::Socket()
{
	imported(1);
}

Socket::Socket(int port)
{
	imported(port);
}

Socket::~Socket()
{
	imported(2);
}

int Socket::send(const char *text, unsigned long size)
{
	return imported(text[size]);
}

int Socket::send_all(int value)
{
	return imported(value + 3);
}

Name Socket::name() const
{
	return { imported(4) };
}

int Socket::operator()(int value)
{
	return imported(value + 5);
}

bool Socket::operator<(const Socket &other) const
{
	return imported(&other == this);
}

template <typename Item> struct Pool {
	NOINLINE int take(Item item)
	{
		return imported(static_cast<int>(item) + sizeof(Item));
	}
};
template struct Pool<int>;
template struct Pool<long>;

namespace
{
struct Codec {
	static ALWAYS_INLINE int encode(int value)
	{
		return imported(value) * 3;
	}

	static NOINLINE int flush(int value)
	{
		return imported(value) + 6;
	}
};
} // namespace

int Socket::send(int value)
{
	return Codec::encode(value) + Codec::flush(value);
}

int with_lambda(int (**slot)(int))
{
	*slot = [](int value) { return Codec::encode(value) + 7; };
	return 0;
}
} // namespace net

int global_function(int value)
{
	return imported(value + 8);
}

void operator delete(void *memory, net::Socket &)
{
	imported(memory != nullptr);
}
