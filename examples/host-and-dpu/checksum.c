/* A host sends a buffer to its DPU, which sums it up. The host checks the answer. Only TCP is used, so it runs anywhere. */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

static unsigned char buffer[1 << 16];

struct answer {
	uint32_t sum;
	char machine[65];
};

static uint32_t sum_of_buffer(void) {
	uint32_t sum = 0;
	for (size_t i = 0; i < sizeof buffer; i++)
		sum = sum * 31 + buffer[i];
	return sum;
}

static void serve(int listener, struct sockaddr_in *address, const char *ready_file) {
	struct utsname name;
	if (setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) || bind(listener, (struct sockaddr *)address, sizeof *address) ||
	    listen(listener, 1) || uname(&name) || creat(ready_file, 0666) < 0)
		err(1, "cannot listen");
	for (int host; (host = accept(listener, NULL, NULL)) >= 0; close(host)) {
		if (recv(host, buffer, sizeof buffer, MSG_WAITALL) != sizeof buffer)
			continue;
		struct answer answer = {.sum = htonl(sum_of_buffer())};
		strcpy(answer.machine, name.machine);
		send(host, &answer, sizeof answer, MSG_NOSIGNAL);
	}
	err(1, "cannot accept");
}

static void ask(int dpu, struct sockaddr_in *address) {
	struct answer answer;
	for (size_t i = 0; i < sizeof buffer; i++)
		buffer[i] = i * i;
	if (connect(dpu, (struct sockaddr *)address, sizeof *address) || send(dpu, buffer, sizeof buffer, 0) != sizeof buffer ||
	    recv(dpu, &answer, sizeof answer, MSG_WAITALL) != sizeof answer)
		err(1, "no answer from the DPU");
	if (ntohl(answer.sum) != sum_of_buffer())
		errx(1, "expected %08x, got %08x", sum_of_buffer(), ntohl(answer.sum));
	printf("the %.64s node has the right sum\n", answer.machine);
}

int main(int argc, char **argv) {
	struct sockaddr_in address = {.sin_family = AF_INET};
	int tcp = socket(AF_INET, SOCK_STREAM, 0);
	if (argc == 4 && !strcmp(argv[1], "serve")) {
		address.sin_port = htons(atoi(argv[2]));
		serve(tcp, &address, argv[3]);
	} else if (argc == 4 && !strcmp(argv[1], "ask") && inet_pton(AF_INET, argv[2], &address.sin_addr)) {
		address.sin_port = htons(atoi(argv[3]));
		ask(tcp, &address);
	} else {
		errx(2, "usage: checksum serve PORT READY-FILE | checksum ask ADDRESS PORT");
	}
}
